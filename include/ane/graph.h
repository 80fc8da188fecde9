// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/dense.h>
#include <ane/error.h>

#include <map>
#include <memory>
#include <span>
#include <variant>

namespace ane
{

/// Dense, row-major, little-endian values. Copies share them.
struct Constant {
	DataType type = DataType::Float32;
	Dims dims;
	/// Need not be aligned.
	std::span<const std::byte> bytes;
	/// Keeps the bytes alive. Without one, that is the caller's job.
	std::shared_ptr<const void> owner;

	/// Takes the values over. They have the layout of @p type.
	template <typename T>
	static Constant of(DataType type, Dims dims, std::vector<T> values)
	{
		const auto kept = std::make_shared<const std::vector<T>>(std::move(values));

		return { type, std::move(dims), std::as_bytes(std::span(*kept)), kept };
	}
};

/// std::monostate stands for any other kind, such as a subgraph. Its node is refused.
using Attribute = std::variant<std::monostate, int64_t, float, std::string, std::vector<int64_t>,
			       std::vector<float>, Constant>;

/// A network in ONNX's operators, with ONNX's meanings. Nodes name the values that they share.
struct Graph {
	struct Node {
		std::string op;
		/// An empty name is an input or an output that is left out.
		std::vector<std::string> inputs;
		std::vector<std::string> outputs;
		std::map<std::string, Attribute> attributes{};
		std::string name{};
		/// Empty for ONNX's own.
		std::string domain{};
	};

	struct Value {
		std::string name;
		DataType type = DataType::Float32;
		/// -1 is an axis of no fixed size. An output's are not looked at.
		Dims dims{};
		/// Empty, or a name or "" for each axis. Axes of one name have one size.
		std::vector<std::string> axisNames{};
		/// False if not even the number of axes is known.
		bool ranked = true;
	};

	/// What messages call the graph.
	std::string name = "graph";
	/// The version of ONNX's own operators.
	int64_t opset = 20;
	std::vector<Value> inputs;
	std::vector<Value> outputs;
	std::map<std::string, Constant> constants;
	/// Each after those whose outputs it reads.
	std::vector<Node> nodes;
	/// The files that readOnnx() took external data from.
	std::vector<std::string> dataFiles{};
};

/// The weights stay in the file, and in any files beside it that it names.
ANE_EXPORT Graph readOnnx(const std::string &path);
/// The same from memory, where external data is refused.
ANE_EXPORT Graph parseOnnx(std::vector<std::byte> bytes, const std::string &name = "graph");

/// A line for each input, node and output.
ANE_EXPORT std::string toString(const Graph &graph);

} // namespace ane
