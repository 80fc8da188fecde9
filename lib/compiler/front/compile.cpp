// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "layers.h"

namespace ane
{

Model compile(const Graph &graph, const CompileOptions &options)
{
	return compiler::build(compiler::simplify(graph, options), graph.name, options);
}

Model compile(const std::string &onnxPath, const CompileOptions &options)
{
	return compile(readOnnx(onnxPath), options);
}

} // namespace ane
