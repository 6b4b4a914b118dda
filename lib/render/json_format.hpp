// What the JSON writer and reader share.
#pragma once

#include <chrono>
#include <optional>
#include <string_view>
#include <vector>

namespace poolstat::render {

inline constexpr std::string_view schema_family = "poolstat.report/";
inline constexpr std::string_view schema_version = "1";

using Seconds = std::chrono::duration<double>;

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

template <class T>
inline constexpr bool is_vector = false;
template <class T>
inline constexpr bool is_vector<std::vector<T>> = true;

}  // namespace poolstat::render
