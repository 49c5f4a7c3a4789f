// Ports, and runs.
#include <set>

#include "c/boundary.h"
#include "ir/tensor/elements.h"
#include "milane/session.h"
#include "support/diagnostics.h"

using namespace milane;
using namespace milane::c;

struct milane_session {  // NOLINT(readability-identifier-naming)
  /// It stands for what `session` has selected.
  Model model;
  WarningHandler onWarning;
  Session session{model};
  /// An input that was forgotten would otherwise count as zeros.
  std::set<const PortBuffer*> written{};
};

namespace {

/// After MILANE_OTHER.
constexpr DType cTypes[] = {fp32, fp16, int32, DType::int64, DType::int8, DType::uint8, boolean};

milane_dtype toC(DType dtype) {
  const DType* found = std::ranges::find(cTypes, dtype);
  return found == std::end(cTypes) ? MILANE_OTHER : static_cast<milane_dtype>(found - cTypes + 1);
}

DType fromC(const milane_dtype& dtype) {
  const milane_dtype checked = chosenUpTo(MILANE_BOOL, dtype, "dtype");
  if (checked == MILANE_OTHER) throw Misuse("'dtype' must name the type of the elements");
  return cTypes[checked - 1];
}

const std::vector<Port>& portsOn(const milane_session* session, const milane_side& side) {
  const Model& model = given(session, "session")->model;
  return chosenUpTo(MILANE_OUTPUTS, side, "side") == MILANE_INPUTS ? model.inputs()
                                                                   : model.outputs();
}

PortBuffer& bufferNamed(milane_session* session, const char* name) {
  return given(session, "session")->session.buffer(given(name, "name"));
}

}  // namespace

milane_status milane_session_new(const milane_model* model, milane_session** session) {
  return guarded([&] {
    given(session, "session");
    *session = new milane_session{given(model, "model")->model, model->onWarning};
  });
}

void milane_session_free(milane_session* session) { delete session; }

milane_status milane_select(milane_session* session, const char* function,
                            const milane_shape* shapes, size_t shapeCount) {
  return guarded([&] {
    const InputShapes sizes = shapesFrom(shapes, shapeCount);
    given(session, "session")->session.select(function ? function : "", sizes);
    session->model = session->model.select(function ? function : "", sizes);
  });
}

milane_status milane_port_count(const milane_session* session, milane_side side, size_t* count) {
  return guarded([&] { *given(count, "count") = portsOn(session, side).size(); });
}

milane_status milane_get_port(const milane_session* session, milane_side side, size_t index,
                              milane_port* port) {
  return guarded([&] {
    const std::vector<Port>& ports = portsOn(session, side);
    if (index >= ports.size())
      throw Misuse(fmt::format("'index' is {}, but there are only {}", index, ports.size()));
    const Port& found = ports[index];
    *given(port, "port") = {found.name.c_str(), found.shape.data(), found.shape.size(),
                            toC(found.dtype), found.isState};
  });
}

milane_status milane_write(milane_session* session, const char* name, milane_dtype dtype,
                           const void* elements, const int64_t* sizes, size_t rank) {
  return guarded([&] {
    const DType type = fromC(dtype);
    const Shape shape = shapeFrom(sizes, rank);
    if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
      throw Misuse("'sizes' holds a negative one");
    PortBuffer& buffer = bufferNamed(session, name);
    const std::size_t count = ir::byteSize(type, ir::checkedElementCount(shape));
    const std::span bytes = given(static_cast<const std::byte*>(elements), count, "elements");
    buffer.write(ir::RawBuffer(type, shape, bytes).finish());
    session->written.insert(&buffer);
  });
}

milane_status milane_run(milane_session* session) {
  return guarded([&] {
    for (const Port& port : portsOn(session, MILANE_INPUTS)) {
      if (!port.isState && !session->written.contains(&session->session.buffer(port.name)))
        fail({}, Code::badInput, "input '{}' has not been written", port.name);
    }
    session->session.runInPlace(session->onWarning);
  });
}

milane_status milane_read(milane_session* session, const char* name, milane_dtype dtype,
                          void* elements, size_t count) {
  return guarded([&] {
    const DType type = fromC(dtype);
    const Tensor held = bufferNamed(session, name).read();
    if (std::cmp_not_equal(held.size(), count)) {
      fail({}, Code::badInput, "'{}' has shape {}, so 'count' must be {}, but is {}", name,
           ir::shapeText(held.shape()), held.size(), count);
    }
    if (const auto misfit = ir::firstMisfit(held, type))
      fail({}, Code::badInput, "'{}' holds {}, which {} cannot", name, *misfit, type);
    const Tensor converted = held.to(type);
    const std::span bytes = converted.bytes();
    std::ranges::copy(bytes,
                      given(static_cast<std::byte*>(elements), bytes.size(), "elements").begin());
  });
}

milane_status milane_access(milane_session* session, const char* name,
                            void (*use)(void* user, const milane_memory* memory), void* user) {
  return guarded([&] {
    given(use, "use");
    PortBuffer& buffer = bufferNamed(session, name);
    buffer.access([&](const PortMemory& port) {
      const milane_memory memory{port.bytes.data(),   port.bytes.size(),      port.shape.data(),
                                 port.strides.data(), port.interleave.data(), port.shape.size(),
                                 toC(port.dtype)};
      use(user, &memory);
    });
    session->written.insert(&buffer);
  });
}
