/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/base/log.h"

#include <stdarg.h>
#include <stdio.h>

void ferry_log(const struct ferry_log *log, enum ferry_level level, const char *format, ...)
{
    char line[FERRY_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    log->write(log->context, level, line);
}

bool ferry_because(char *why, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, FERRY_WHY_SIZE, format, arguments);
    va_end(arguments);
    return false;
}
