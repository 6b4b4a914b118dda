#include "capture/state/nearby.hpp"

namespace poolstat::capture {
namespace {

std::vector<Part> objects_in_use(const ThreadView& view, ObjectMap& objects, Statics& statics, bool through_pointers) {
  std::vector<Part> wholes;
  bool uses_statics = false;
  const auto add_owner = [&](const Part& part) {
    if (part.owner != nullptr)
      wholes.push_back({.name = part.within, .type = part.owner, .start = part.owner_start, .size = part.owner->size});
    uses_statics = uses_statics || part.owner == nullptr;
  };
  if (view.object) add_owner(*view.object);
  for (const auto& [name, part] : view.parts) add_owner(part);
  for (const FrameVariable& variable : view.variables) {
    const Type* type = objects.types().target_of(*variable.part.type);
    const bool leads_there = variable.is_this || (through_pointers && variable.part.type->kind == TypeKind::pointer);
    const bool is_of_program = !type->is_library && !type->is_closure && !type->name.starts_with("poolstat::");
    if (leads_there && variable.value && type->kind == TypeKind::record && is_of_program)
      wholes.push_back({.type = type, .start = *variable.value, .size = type->size});
  }
  if (!uses_statics && !wholes.empty()) return wholes;
  for (const LiveFrame& frame : view.emulated_frames()) {
    const std::vector<Part>& variables = statics.of_unit_at(frame.place());
    for (const Part& variable : variables) {
      if (through_pointers || objects.values().scalar_type(*variable.type).kind != TypeKind::record)
        wholes.push_back(variable);
    }
    if (!variables.empty()) break;
  }
  return wholes;
}

void for_each_value(const std::vector<Part>& wholes, ObjectMap& objects,
                    const std::function<void(const Part&, model::Variable)>& visit) {
  constexpr std::size_t whole_limit = 256;
  for (const Part& whole : std::span(wholes).first(std::min(wholes.size(), whole_limit))) {
    for_each_part(objects.types(), whole, [&](const Part& part) {
      if (part.is_internal || part.is_element || part.name.empty()) return true;
      if (model::Variable variable = objects.values().read(part); variable.value) visit(part, std::move(variable));
      return true;
    });
  }
}

}  // namespace

void add_nearby_flags(ThreadView& view, ObjectMap& objects, Statics& statics) {
  for_each_value(objects_in_use(view, objects, statics, false), objects,
                 [&](const Part& part, model::Variable variable) {
                   if (variable.kind == model::ValueKind::flag || variable.kind == model::ValueKind::enumerator)
                     view.add_variable(part, std::move(variable));
                 });
}

void add_nearby_quantities(ThreadView& view, ObjectMap& objects, Statics& statics) {
  constexpr std::size_t point_limit = 64;
  constexpr std::int64_t largest_count = 1'000'000;  // A larger number may be a time.
  if (view.wait.kind != model::WaitKind::poll) return;
  for_each_value(objects_in_use(view, objects, statics, true), objects,
                 [&](const Part& part, const model::Variable& variable) {
                   const bool is_size = variable.kind == model::ValueKind::size;
                   const bool is_count = variable.kind == model::ValueKind::number && variable.value < largest_count;
                   if ((!is_size && !is_count) || variable.value <= 0 || view.reading.points.size() >= point_limit)
                     return;
                   view.reading.points.push_back(
                       {part.start,
                        {is_size ? model::TrendKind::nearby_items : model::TrendKind::nearby_count, part.name},
                        static_cast<std::uint64_t>(*variable.value)});
                 });
}

}  // namespace poolstat::capture
