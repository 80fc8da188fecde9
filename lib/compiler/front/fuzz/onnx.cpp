// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/text.h>

#include "layers.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace
{

using namespace ane;

void require(bool holds, const char *promise, const std::string &detail)
{
	if (holds)
		return;
	std::fprintf(stderr, "broken promise: %s\n%s\n", promise, detail.c_str());
	std::abort();
}

/// A graph of a few bytes may rightly ask for gigabytes of tasks.
bool isSmall(const compiler::Layers &layers)
{
	return layers.layers.size() < 256 &&
	       std::ranges::all_of(layers.tensors, [](const compiler::Layers::Tensor &tensor) {
		       return elementsOf(tensor.dims) < 4096;
	       });
}

void exercise(const Graph &graph, Generation target)
{
	toString(graph);
	require(survey(graph).size() == graph.nodes.size(), "each node has a verdict", "");

	const compiler::Layers layers = compiler::simplify(graph, {});
	if (!isSmall(layers))
		return;
	try {
		compile(graph, { target });
	} catch (const Error &error) {
		require(error.code() == E2BIG, "only the first stage refuses nodes",
			error.what() + ("\n" + toString(layers)));
	}
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const std::span bytes = as_bytes(std::span(data, size));

	try {
		exercise(parseOnnx({ bytes.begin(), bytes.end() }),
			 size % 2 ? Generation::H13 : Generation::H14);
	} catch (const Error &error) {
		std::string text = error.what();

		std::erase(text, '\n');
		require(text.starts_with("graph: ") && text == printable(text),
			"a message names the file, and is safe to print", printable(text));
	}
	return 0;
}
