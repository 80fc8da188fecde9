// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "ort.h"

namespace ane::ort
{

namespace
{

std::vector<std::string> namesOf(const std::vector<const OrtValueInfo *> &values)
{
	std::vector<std::string> names;

	names.reserve(values.size());
	for (const OrtValueInfo *value : values)
		names.push_back(nameOf(value));
	return names;
}

} // namespace

void check(OrtStatus *status)
{
	if (const Owned<OrtStatus, ReleaseStatus> owner{ status })
		throw Error(EIO, GetErrorMessage(status));
}

void log(const OrtLogger *logger, OrtLoggingLevel level, const std::string &message, int line,
	 const char *file)
{
	Logger_LogMessage(logger, level, message.c_str(), file, line, providerName);
}

Constant view(const OrtValue *value)
{
	ONNXTensorElementDataType type{};
	const int64_t *dims = nullptr;
	size_t rank = 0;

	GetTensorElementTypeAndShapeDataReference(value, &type, &dims, &rank);

	Constant constant = { static_cast<DataType>(type), Dims(dims, dims + rank), {}, {} };
	if (const size_t size = sizeOf(constant.type) * elementsOf(constant.dims))
		constant.bytes = { static_cast<const std::byte *>(
					   get<const void *>(GetTensorData, value)),
				   size };
	return constant;
}

std::span<std::byte> makeOutput(OrtKernelContext *context, size_t index, DataType type,
				const Dims &dims)
{
	auto *value =
		get<OrtValue *>(KernelContext_GetOutput, context, index, dims.data(), dims.size());
	const Constant made = view(value);

	if (made.type != type)
		throw Error(EINVAL, "an output is " + toString(type) + ", where the model says " +
					    toString(made.type));
	return { static_cast<std::byte *>(get<void *>(GetTensorMutableData, value)),
		 made.bytes.size() };
}

std::string nameOf(const OrtValueInfo *value)
{
	return value ? get<const char *>(GetValueInfoName, value) : "";
}

std::vector<std::string> inputsOf(const OrtNode *node)
{
	return namesOf(list<const OrtValueInfo *>(Node_GetNumInputs, Node_GetInputs, node));
}

std::vector<std::string> outputsOf(const OrtNode *node)
{
	return namesOf(list<const OrtValueInfo *>(Node_GetNumOutputs, Node_GetOutputs, node));
}

std::vector<const char *> pointersTo(const std::vector<std::string> &names)
{
	std::vector<const char *> pointers;

	pointers.reserve(names.size());
	for (const std::string &name : names)
		pointers.push_back(name.c_str());
	return pointers;
}

} // namespace ane::ort
