// What a long-running service needs around its pools.
#pragma once

#include <poolstat/config_watcher.hpp>
#include <poolstat/executor.hpp>
#include <poolstat/lifecycle.hpp>
#include <poolstat/monitoring.hpp>
#include <poolstat/write_report.hpp>
