#include "record/ordering/memory_model.hpp"

#include <algorithm>
#include <functional>
#include <stdexcept>

namespace poolstat::test::ordering {
namespace {

void merge(std::vector<std::size_t>& view, const std::vector<std::size_t>& other) {
  for (std::size_t i = 0; i < view.size(); ++i) view[i] = std::max(view[i], other[i]);
}

}  // namespace

MemoryModel::MemoryModel(std::span<const Access> accesses, Weakening weakening) : weakening_(weakening) {
  for (const Access& access : accesses) {
    if (access.stores && indices_.emplace(access.location, stores_.size()).second)
      stores_.push_back({{access.before, {}}});
  }
  reader_.resize(stores_.size());
  for (std::vector<Store>& stores : stores_) stores.front().view = reader_;

  std::map<std::size_t, View> writers;
  for (const Access& access : accesses) {
    if (indices_.contains(access.location)) apply(access, writers.try_emplace(access.thread, reader_).first->second);
  }
}

void MemoryModel::apply(const Access& access, View& view) {
  const std::size_t index = indices_.at(access.location);
  std::vector<Store>& stores = stores_[index];
  // Only a read-modify-write is bound to follow the latest store. Any other access must be ordered after that store.
  if (!(access.loads && access.stores) && view[index] != stores.size() - 1) writers_race_ = true;
  if (access.loads && access.acquires && !weakening_.covers(Weakening::Of::loads, access.location))
    merge(view, stores.back().view);
  view[index] = stores.size() - (access.stores ? 0 : 1);
  if (!access.stores) return;

  // A read-modify-write continues a release sequence, so it passes on the view of the store that it read.
  Store store{access.after, access.loads ? stores.back().view : View(view.size())};
  store.view[index] = view[index];
  if (access.releases && !weakening_.covers(Weakening::Of::stores, access.location)) merge(store.view, view);
  stores.push_back(std::move(store));
}

std::uint64_t MemoryModel::load(Location location, bool acquires, std::uint64_t unchanged) {
  const auto found = indices_.find(location);
  if (found == indices_.end()) return unchanged;
  const std::size_t index = found->second;

  // A store adds nothing if an earlier one has the same value and leaves the reader at least as free.
  std::vector<const Store*> candidates;
  for (const Store& store : std::span(stores_[index]).subspan(reader_[index])) {
    const auto stands_for_it = [&](const Store* earlier) {
      return earlier->value == store.value && std::ranges::equal(earlier->view, store.view, std::less_equal());
    };
    if (std::ranges::none_of(candidates, stands_for_it)) candidates.push_back(&store);
  }
  const Store& store = *candidates[choose(candidates.size())];
  reader_[index] = store.view[index];
  if (acquires && !weakening_.covers(Weakening::Of::loads, location)) merge(reader_, store.view);
  return store.value;
}

std::size_t MemoryModel::choose(std::size_t count) {
  if (count == 1) return 0;
  if (next_choice_ == choices_.size()) choices_.push_back({0, count});
  const Choice choice = choices_[next_choice_++];
  if (choice.count != count) throw std::logic_error("the reader depends on more than what it loads");
  return choice.taken;
}

bool MemoryModel::next_execution() {
  if (next_choice_ != choices_.size()) throw std::logic_error("the reader depends on more than what it loads");
  std::ranges::fill(reader_, 0);
  next_choice_ = 0;
  while (!choices_.empty() && ++choices_.back().taken == choices_.back().count) choices_.pop_back();
  return !choices_.empty();
}

}  // namespace poolstat::test::ordering
