/* Every other C file in this directory is a program of its own: it defines unit_suite(). */
#pragma once

#include <check.h>

Suite *unit_suite(void);
