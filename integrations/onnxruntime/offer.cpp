// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "offer.h"

#include "ort.h"

namespace ane::ort
{

namespace
{

Graph::Value readValue(const OrtValueInfo *info)
{
	Graph::Value value = { nameOf(info), DataType{}, {}, {}, false };
	const OrtTypeInfo *type = nullptr;

	// A value that nothing is known of has a status for a type.
	ReleaseStatus(GetValueInfoTypeInfo.raw(info, &type));

	const auto *tensor =
		type ? get<const OrtTensorTypeAndShapeInfo *>(CastTypeInfoToTensorInfo, type)
		     : nullptr;
	if (!tensor)
		return value;
	value.type =
		static_cast<DataType>(get<ONNXTensorElementDataType>(GetTensorElementType, tensor));
	value.ranked = TensorTypeAndShape_HasShape(tensor);
	value.dims = list<int64_t>(GetDimensionsCount, GetDimensions, tensor);
	for (const char *name :
	     list<const char *>(GetDimensionsCount, GetSymbolicDimensions, tensor))
		value.axisNames.emplace_back(name ? name : "");
	return value;
}

template <typename Values>
Values readValues(const OrtOpAttr *attribute, OrtOpAttrType type)
{
	size_t size = 0;

	// With no room it fails, and gives the size.
	ReleaseStatus(ReadOpAttr.raw(attribute, type, nullptr, 0, &size));

	Values values(size / sizeof(typename Values::value_type), 0);
	if (size)
		ReadOpAttr(attribute, type, values.data(), size, &size);
	return values;
}

Attribute readAttribute(const OrtOpAttr *attribute)
{
	OrtOpAttrType type = ORT_OP_ATTR_UNDEFINED;

	// Some kinds have a status for a type.
	ReleaseStatus(OpAttr_GetType.raw(attribute, &type));
	switch (type) {
	case ORT_OP_ATTR_INT:
		return readValues<std::vector<int64_t>>(attribute, type).at(0);
	case ORT_OP_ATTR_INTS:
		return readValues<std::vector<int64_t>>(attribute, type);
	case ORT_OP_ATTR_FLOAT:
		return readValues<std::vector<float>>(attribute, type).at(0);
	case ORT_OP_ATTR_FLOATS:
		return readValues<std::vector<float>>(attribute, type);
	case ORT_OP_ATTR_STRING:
		return readValues<std::string>(attribute, type);
	case ORT_OP_ATTR_TENSOR: {
		const Owned<OrtValue, ReleaseValue> value(
			get<OrtValue *>(OpAttr_GetTensorAttributeAsOrtValue, attribute));
		const Constant tensor = view(value.get());

		if (!sizeOf(tensor.type))
			return {};
		return Constant::of(tensor.type, tensor.dims,
				    std::vector(tensor.bytes.begin(), tensor.bytes.end()));
	}
	default:
		return {};
	}
}

int64_t opsetOf(const OrtGraph *graph)
{
	const auto count = get<size_t>(Graph_GetNumOperatorSets, graph);
	std::vector<const char *> domains(count);
	std::vector<int64_t> versions(count);

	Graph_GetOperatorSets(graph, domains.data(), versions.data(), count);
	for (size_t i = 0; i < count; i++)
		if (!*domains[i])
			return versions[i];
	return Graph().opset;
}

/// Notes a value that is read, and gives its name.
std::string use(Offer &offer, const OrtValueInfo *info)
{
	std::string name = nameOf(info);

	if (name.empty() || offer.values.contains(name) || offer.graph.constants.contains(name))
		return name;
	if (get<bool>(ValueInfo_IsConstantInitializer, info)) {
		const Constant constant =
			view(get<const OrtValue *>(ValueInfo_GetInitializerValue, info));

		if (sizeOf(constant.type)) {
			offer.graph.constants[name] = constant;
			return name;
		}
	}
	offer.graph.inputs.push_back(offer.values[name] = readValue(info));
	return name;
}

void addNode(Offer &offer, const OrtNode *from)
{
	using Value = const OrtValueInfo *;

	Graph::Node node = { get<const char *>(Node_GetOperatorType, from), {}, {} };
	const auto *provider = get<const char *>(Node_GetEpName, from);
	const bool taken = provider && *provider;

	node.name = get<const char *>(Node_GetName, from);
	node.domain = taken ? takenDomain : get<const char *>(Node_GetDomain, from);
	for (const Value input : list<Value>(Node_GetNumInputs, Node_GetInputs, from))
		if (!taken || !input || !get<bool>(ValueInfo_IsConstantInitializer, input))
			node.inputs.push_back(use(offer, input));
	for (const Value input :
	     list<Value>(Node_GetNumImplicitInputs, Node_GetImplicitInputs, from))
		node.inputs.push_back(use(offer, input));
	for (const Value output : list<Value>(Node_GetNumOutputs, Node_GetOutputs, from))
		if (!node.outputs.emplace_back(nameOf(output)).empty())
			offer.values[node.outputs.back()] = readValue(output);
	for (const OrtOpAttr *attribute :
	     list<const OrtOpAttr *>(Node_GetNumAttributes, Node_GetAttributes, from))
		node.attributes[get<const char *>(OpAttr_GetName, attribute)] =
			readAttribute(attribute);
	offer.graph.nodes.push_back(std::move(node));
}

} // namespace

bool isFinal(const OrtGraph *graph)
{
	const auto *parent = graph ? get<const OrtNode *>(Graph_GetParentNode, graph) : nullptr;

	if (!parent)
		return true;

	const std::string_view op = get<const char *>(Node_GetOperatorType, parent);
	return (op == "If" || op == "Loop" || op == "Scan") &&
	       isFinal(get<const OrtGraph *>(Node_GetGraph, parent));
}

Offer readOffer(const OrtGraph *graph)
{
	Offer offer;
	const auto *path = get<const char *>(Graph_GetModelPath, graph);

	offer.graph.name = path && *path ? path : "model";
	offer.graph.opset = opsetOf(graph);
	offer.nodes = list<const OrtNode *>(Graph_GetNumNodes, Graph_GetNodes, graph);
	for (const OrtNode *node : offer.nodes)
		addNode(offer, node);
	for (const OrtValueInfo *output :
	     list<const OrtValueInfo *>(Graph_GetNumOutputs, Graph_GetOutputs, graph))
		if (const auto found = offer.values.find(nameOf(output));
		    found != offer.values.end())
			offer.graph.outputs.push_back(found->second);
	return offer;
}

} // namespace ane::ort
