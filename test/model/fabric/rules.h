/* SPDX-License-Identifier: BSD-3-Clause */
/* What the model holds a program to. test/model/self breaks each of these once. */
#ifndef FERRY_TEST_MODEL_FABRIC_RULES_H
#define FERRY_TEST_MODEL_FABRIC_RULES_H

#define FABRIC_RULES(X)                                                                 \
    X(SEND_QUEUE_FULL, "a slot is free only once a completion covering it was polled")  \
    X(NEVER_SIGNALED, "a queue full of unsignaled requests is stuck for good")          \
    X(RECEIVE_QUEUE_FULL, "more receives than the queue holds")                         \
    X(QP_STATE, "receives need INIT and sends need RTS")                                \
    X(QP_TRANSITION, "each transition takes exactly its own attributes")                \
    X(INLINE, "inline data is for sends and writes within the granted size")            \
    X(SCATTER_LIST, "no empty entry, no null list, and no more entries than allowed")   \
    X(MESSAGE_SIZE, "a message must fit the port, the datagram and the receive")        \
    X(OPCODE, "the device or the queue pair lacks this operation")                      \
    X(FENCE, "iWARP fences only sends")                                                 \
    X(BUFFER_REUSED, "a buffer belongs to the adapter until its request completes")     \
    X(LOCAL_KEY, "local memory must be registered, with the rights needed")             \
    X(REMOTE_KEY, "remote memory and the queue pair must both grant the access")        \
    X(ACCESS_FLAGS, "remote writes and atomics need local write, and length is not 0")  \
    X(CQ_SIZE, "a CQ must hold a completion for every request that feeds it")           \
    X(SRQ_MISUSE, "a queue pair on a shared queue takes no receives of its own")        \
    X(XRC, "an XRC send must name a shared queue of the target's domain")               \
    X(UNACKED_EVENT, "destroying an object blocks until its events are acknowledged")   \
    X(TEARDOWN_ORDER, "an object must outlive those that use it")                       \
    X(BLOCKING_READ, "reading an empty blocking descriptor hangs")                      \
    X(WRONG_CONTEXT, "objects used together must come from one context")                \
    X(EARLY_SEND, "the peer must be ready to receive")                                  \
    X(STALE_PACKET, "a recycled queue pair number needs a fresh sequence number")       \
    X(READ_DEPTH, "reads in flight must fit both devices and the responder's setting")  \
    X(MTU, "both ends need one MTU, within the active one")                             \
    X(ADDRESS, "the address must be complete and of the peer's kind")                   \
    X(PARTITION, "both ends must be in one partition")                                  \
    X(IWARP_BY_HAND, "iWARP connects only through rdmacm")                              \
    X(IWARP_FIRST_SEND, "on iWARP the connecting side sends first")                     \
    X(IWARP_NO_RECEIVE, "on iWARP a send that finds no receive kills the connection")   \
    X(ATOMIC_OPERAND, "an atomic takes one aligned word of 8 bytes")                    \
    X(ATOMIC_RACE, "an adapter's atomics are atomic only against that adapter")         \
    X(QKEY, "a queue key with its top bit set needs privilege")                         \
    X(AH_LIFETIME, "an address handle must outlive the polled completion of its sends") \
    X(PRIVATE_DATA, "too much private data")                                            \
    X(CM_MISUSE, "an rdmacm call with arguments, or in a state, that cannot work")      \
    X(LEAK, "everything created must be destroyed")

enum fabric_rule {
#define FABRIC_RULE_NAME(name, text) FABRIC_RULE_##name,
    FABRIC_RULES(FABRIC_RULE_NAME)
#undef FABRIC_RULE_NAME
        FABRIC_RULE_COUNT
};

const char *fabric_rule_name(enum fabric_rule rule);

#endif
