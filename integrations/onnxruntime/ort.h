// SPDX-License-Identifier: GPL-2.0-only OR MIT
// ONNX Runtime's C interface in C++'s terms.
#pragma once

#include "abi.h"

#include <ane/graph.h>

#include <cerrno>

namespace ane::ort
{

constexpr char providerName[] = "AneExecutionProvider";

template <typename Object, auto release>
using Owned = std::unique_ptr<Object, decltype(release)>;

/// The result of a call that gives it through its last argument.
template <typename Value, typename Function, typename... Args>
Value get(Function function, Args... args)
{
	Value value{};

	function(args..., &value);
	return value;
}

/// The result of a pair of calls, which count and fill.
template <typename Item, typename Count, typename Fill, typename Object>
std::vector<Item> list(Count count, Fill fill, Object object)
{
	std::vector<Item> items(get<size_t>(count, object));

	if (!items.empty())
		fill(object, items.data(), items.size());
	return items;
}

/// No exception may pass into ONNX Runtime.
template <typename Work>
OrtStatus *guarded(Work &&work, OrtErrorCode code = ORT_EP_FAIL)
{
	try {
		work();
		return nullptr;
	} catch (const std::exception &error) {
		return CreateStatus.raw(code, error.what());
	}
}

void log(const OrtLogger *logger, OrtLoggingLevel level, const std::string &message,
	 int line = __builtin_LINE(), const char *file = __builtin_FILE());

/// The bytes stay the value's. A type with no sizeOf() has none.
Constant view(const OrtValue *value);

/// Makes an output of a running node, and gives its memory.
std::span<std::byte> makeOutput(OrtKernelContext *context, size_t index, DataType type,
				const Dims &dims);

/// An input or output that is left out has an empty name.
std::string nameOf(const OrtValueInfo *value);
std::vector<std::string> inputsOf(const OrtNode *node);
std::vector<std::string> outputsOf(const OrtNode *node);

std::vector<const char *> pointersTo(const std::vector<std::string> &names);

} // namespace ane::ort
