// What a long-running service needs around its pools.
#pragma once

#include <poolstat/executor.hpp>
#include <poolstat/lifecycle.hpp>
#include <poolstat/write_report.hpp>
