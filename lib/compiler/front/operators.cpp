// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The one table of operators, from which compile(), survey() and the manual all come.
#include "node.h"

#include <ane/text.h>

namespace ane
{

namespace compiler::front
{

namespace
{

using Table = std::map<std::string_view, const Operator *>;

const Table &table()
{
	static const Table rows = [] {
		Table all;

		for (const auto part :
		     { arithmeticOperators, constantOperators, indexOperators, logicOperators,
		       matrixOperators, quantiseOperators, reduceOperators, resizeOperators,
		       shapeOperators, windowOperators })
			for (const Operator &row : part())
				all[row.name] = &row;
		return all;
	}();

	return rows;
}

bool knows(const Operator &row, std::string_view attribute)
{
	for (std::string_view rest = row.attributes; !rest.empty();) {
		const std::string_view word = rest.substr(0, rest.find(' '));

		if (word == attribute)
			return true;
		rest.remove_prefix(std::min(word.size() + 1, rest.size()));
	}
	return false;
}

} // namespace

const Operator &operatorOf(const Graph::Node &node)
{
	if (!node.domain.empty() && node.domain != "ai.onnx")
		refuse("operators of the domain '{}' are not supported", printable(node.domain));

	const auto found = table().find(node.op);
	if (found == table().end())
		refuse("this operator is not supported");

	const Operator &row = *found->second;
	for (const auto &[name, value] : node.attributes) {
		if (!knows(row, name))
			refuse("the attribute '{}' is not supported", printable(name));
		if (std::holds_alternative<std::monostate>(value))
			refuse("the attribute '{}' is of a kind that is not supported", name);
	}
	for (size_t i = row.mostInputs; i < node.inputs.size(); i++)
		if (!node.inputs[i].empty())
			refuse("input {} ('{}') is not supported", i, printable(node.inputs[i]));
	if (node.outputs.empty())
		invalid("it has no output");
	return row;
}

} // namespace compiler::front

std::vector<OperatorInfo> operators()
{
	std::vector<OperatorInfo> rows;

	for (const auto &[name, row] : compiler::front::table())
		if (row->note)
			rows.push_back({ row->name, row->note });
	return rows;
}

} // namespace ane
