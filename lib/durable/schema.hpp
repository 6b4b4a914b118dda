// The store's tables, and how those of an older version become the current ones.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "durable/database.hpp"

namespace poolstat::durable {

// The statements that lead from one version to the next. A store of version N has had the first N migrations.
struct Migration {
  std::vector<std::string> sqlite, postgres;
};
using Migrations = std::span<const Migration>;

[[nodiscard]] Migrations migrations();

// Only reads. 0 if there is no store yet; throws for a store that is newer than `known`, or that may not be created.
std::size_t check_version(Connection& connection, IfMissing if_missing, Migrations known = migrations());

// All or nothing, however many processes try at once. After an error the caller closes the connection, which undoes it.
void migrate(Connection& connection, Migrations known = migrations());

}  // namespace poolstat::durable
