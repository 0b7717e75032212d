// The program that an operator's host code is linked into. It reads one call as words on its input
// (ascendrt/_ops/definition.py writes them), and answers in JSON. What the operator prints goes to
// the error stream.
#pragma once

#include <unistd.h>

#include "ascendrt/op_host/prelude.h"

namespace ascendrt::op_host {

Functions& Functions::of(const std::string& name) {
  static std::map<std::string, Functions> all;
  return all[name];
}

std::string json(const std::string& text) {
  std::string quoted;
  for (const char c : text) {
    char escape[8];
    std::snprintf(escape, sizeof escape, "\\u%04x", c);
    quoted += c == '"' || c == '\\' || (c >= 0 && c < ' ') ? escape : std::string(1, c);
  }
  return '"' + quoted + '"';
}
std::string json(const char* text) { return json(std::string(text)); }
std::string json(int64_t number) { return std::to_string(number); }
std::string json(bool truth) { return truth ? "true" : "false"; }
std::string json(double number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number < 0 ? "-Infinity" : "Infinity";
  char text[32];
  std::snprintf(text, sizeof text, "%.8e", number);
  return text;
}

// Values that are JSON already, as a list or, in pairs, as an object.
std::string joined(const std::vector<std::string>& parts, const char* brackets = "[]") {
  std::string text(1, brackets[0]);
  for (const std::string& part : parts) text += (text.size() > 1 ? "," : "") + part;
  return text + brackets[1];
}
std::string object(const std::map<std::string, std::string>& members) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : members) parts.push_back(json(name) + ":" + value);
  return joined(parts, "{}");
}

struct Notes {
  std::vector<std::string> fields;
  std::map<std::string, std::string> structs;
  std::map<uint64_t, std::string> template_arguments;
  std::map<std::pair<const void*, size_t>, void*> tied;
};
// It is never destroyed, as a static tiling struct uses it when the program ends.
Notes& notes() {
  static Notes& all = *new Notes;
  return all;
}

void tie_struct(const void* data, size_t bytes, void* buffer) {
  notes().tied[{data, bytes}] = buffer;
}

void untie_struct(const void* data, size_t bytes) {
  if (const auto tie = notes().tied.extract({data, bytes})) std::memmove(tie.mapped(), data, bytes);
}

bool note_field(const char* owner, const char* type, const char* name, int64_t length) {
  notes().fields.push_back(joined({json(owner), json(type), json(name), json(length)}));
  return true;
}

bool note_struct(const char* operator_name, const char* name) {
  return notes().structs.emplace(operator_name, json(name)).second;
}

// An unsigned parameter is coded by its place among the declared values.
uint64_t place_of(const KeyField& field, uint64_t value) {
  const std::vector<uint64_t>& listed = field.values;
  const size_t ranges = listed[0] == ASCENDC_TPL_UI_LIST ? 0 : listed[1];
  size_t next = listed[0] == ASCENDC_TPL_UI_LIST ? 1 : 2;
  uint64_t place = 0;
  for (size_t entry = 0; next < listed.size(); ++entry) {
    const uint64_t low = listed[next++];
    const uint64_t high = entry < ranges ? listed.at(next++) : low;
    if (low <= value && value <= high) return place + value - low;
    place += high - low + 1;
  }
  std::cerr << "the template argument " << field.name << " is not declared to take " << value
            << "\n";
  std::exit(1);
}

uint64_t encode_key(const std::vector<KeyField>& fields, const std::vector<uint64_t>& arguments) {
  if (fields.size() != arguments.size()) {
    std::cerr << "the tiling key has " << fields.size() << " template arguments, not "
              << arguments.size() << "\n";
    std::exit(1);
  }
  uint64_t key = 0;
  std::vector<std::string> noted;
  for (size_t i = 0, shift = 0; i < fields.size(); shift += fields[i++].bits) {
    key |=
        (fields[i].kind == KeyField::kUnsigned ? place_of(fields[i], arguments[i]) : arguments[i])
        << shift;
    noted.push_back(
        joined({json(fields[i].kind == KeyField::kType), std::to_string(arguments[i])}));
  }
  notes().template_arguments[key] = joined(noted);
  return key;
}

std::string describe(const std::deque<ops::OpParamDef>& parameters) {
  std::vector<std::string> parts;
  for (const ops::OpParamDef& p : parameters) {
    parts.push_back(
        joined({json(p.name), json(p.option == ops::OPTIONAL), json(p.option == ops::DYNAMIC),
                json(p.types), json(p.formats), json(p.any_combination), json(p.is_read),
                json(p.initial), json(p.type_from), json(p.shape_from)}));
  }
  return joined(parts);
}

std::string describe(const ops::OpAICoreConfig& config) {
  std::map<std::string, std::string> members = {{"inputs", describe(config.inputs)},
                                                {"outputs", describe(config.outputs)}};
  for (const auto& [key, value] : config.settings) members[key] = json(value);
  return object(members);
}

template <class T>
T next() {
  T value{};
  std::cin >> value;
  return value;
}

// Bytes come as "x" and two hexadecimal digits for each.
std::vector<char> next_bytes() {
  const auto digits = next<std::string>();
  std::vector<char> bytes;
  for (size_t i = 1; i < digits.size(); i += 2)
    bytes.push_back(std::stoi(digits.substr(i, 2), nullptr, 16));
  return bytes;
}

void read_tensors(gert::Tensors& tensors) {
  for (auto declared = next<size_t>(); declared != 0; --declared) {
    tensors.declared.push_back({static_cast<uint32_t>(tensors.present.size()), next<uint32_t>()});
    for (uint32_t left = tensors.declared.back().count; left != 0; --left) {
      gert::Tensor& tensor = tensors.present.emplace_back();
      tensor.type = static_cast<ge::DataType>(next<int>());
      tensor.format = static_cast<ge::Format>(next<int>());
      for (auto rank = next<size_t>(); rank != 0; --rank) tensor.shape.AppendDim(next<int64_t>());
      tensor.data = next_bytes();
    }
  }
}

// An attribute is a list's length, or -1, and its bytes. They last as long as the program.
void read_call(gert::ComputeNodeInfo& node, const std::string& name) {
  static std::deque<std::vector<char>> values;
  static std::deque<gert::ContinuousVector> lists;
  fe::PlatFormInfos& device = fe::PlatFormInfos::current();
  std::cin >> device.chip >> device.cube_cores >> device.vector_cores >> device.unified_bytes >>
      device.l2_bytes >> device.global_bytes;
  node.name = name;
  read_tensors(node.inputs);
  read_tensors(node.outputs);
  for (auto count = next<size_t>(); count != 0; --count) {
    const auto length = next<int64_t>();
    const void* value = values.emplace_back(next_bytes()).data();
    if (length >= 0)
      value = &lists.emplace_back(gert::ContinuousVector{value, static_cast<size_t>(length)});
    node.attributes.values.push_back(value);
  }
}

void require(ge::graphStatus status) {
  if (status != ge::GRAPH_SUCCESS) std::exit(1);
}

std::string infer(const std::string& name) {
  const Functions& functions = Functions::of(name);
  gert::InferDataTypeContext types;
  read_call(types, name);
  if (functions.types != nullptr) require(functions.types(&types));
  gert::InferShapeContext shapes;
  static_cast<gert::ComputeNodeInfo&>(shapes) = types;
  if (functions.shapes != nullptr) require(functions.shapes(&shapes));
  std::vector<std::string> parts;
  for (const gert::Tensor& tensor : shapes.outputs.present) {
    const std::vector<int64_t> extents(&tensor.shape[0],
                                       &tensor.shape[0] + tensor.shape.GetDimNum());
    parts.push_back(joined({std::to_string(tensor.type), json(extents)}));
  }
  return joined(parts);
}

std::string tile(const std::string& name) {
  const Functions& functions = Functions::of(name);
  gert::TilingContext context;
  read_call(context, name);
  if (functions.make_compile_info != nullptr) context.compile_info = functions.make_compile_info();
  if (functions.parse != nullptr) require(functions.parse(&context));
  require(functions.tiling(&context));
  while (!notes().tied.empty()) std::apply(untie_struct, std::pair(notes().tied.begin()->first));
  require(context.data.GetDataSize() > context.data.GetCapacity());
  const auto* data = static_cast<const uint8_t*>(context.data.GetData());
  const size_t* sizes = context.workspaces.data();
  const std::string& arguments = notes().template_arguments[context.key];
  return object({{"key", std::to_string(context.key)},
                 {"blocks", std::to_string(context.blocks)},
                 {"workspaces", json(std::vector<int64_t>(sizes, sizes + context.workspace_count))},
                 {"data", json(std::vector<int64_t>(data, data + context.data.GetDataSize()))},
                 {"clears", json(context.clears_outputs)},
                 {"arguments", arguments.empty() ? "[]" : arguments}});
}

std::string describe_all() {
  std::map<std::string, std::string> operators;
  for (const auto& [name, definition] : ops::OpDef::all()) operators[name] = definition.describe();
  return object({{"operators", object(operators)},
                 {"fields", joined(notes().fields)},
                 {"structs", object(notes().structs)}});
}

}  // namespace ascendrt::op_host

std::map<std::string, ops::OpDef>& ops::OpDef::all() {
  static std::map<std::string, OpDef> operators;
  return operators;
}

std::string ops::OpDef::describe() const {
  using namespace ascendrt::op_host;
  std::vector<std::string> attributes;
  for (const OpAttrDef& attribute : attributes_) {
    attributes.push_back(joined({json(attribute.name), json(attribute.kind),
                                 json(attribute.option == REQUIRED), attribute.fallback}));
  }
  std::map<std::string, std::string> chips;
  for (const auto& [chip, config] : core_.chips) chips[chip] = ascendrt::op_host::describe(config);
  const Functions& functions = *core_.functions;
  const std::vector<int64_t> read(functions.read_inputs.begin(), functions.read_inputs.end());
  return object({{"common", ascendrt::op_host::describe(common_)},
                 {"chips", object(chips)},
                 {"attributes", joined(attributes)},
                 {"tiles", json(functions.tiling != nullptr)},
                 {"infers_shapes", json(functions.shapes != nullptr)},
                 {"read_inputs", json(read)}});
}

// There is no knowledge base of tuned tilings. The linker leads its functions here, so registering
// does nothing, and a lookup gets the status of a miss.
extern "C" uint32_t ascendrt_empty_knowledge_base() { return 1; }

int main() {
  using namespace ascendrt::op_host;
  FILE* answer = fdopen(dup(STDOUT_FILENO), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const auto command = next<std::string>();
  const auto name = next<std::string>();
  const std::string text = command == "tile"    ? tile(name)
                           : command == "infer" ? infer(name)
                                                : describe_all();
  std::fprintf(answer, "\n%s", text.c_str());
  return std::fclose(answer);
}
