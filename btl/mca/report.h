/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints what btl_ferry_report and btl_ferry_profile ask for. No collective is left by then, so the ranks of
 * a large job add their figures up in a file, and the last one on each host prints them. */
#ifndef FERRY_BTL_MCA_REPORT_H
#define FERRY_BTL_MCA_REPORT_H

/* After the last message, and before the RDMA module closes. */
void ferry_report(void);

#endif
