// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A gain and an offset for each channel, as a lone batch norm has, take one pass and not two.
#include "operations.h"

#include <algorithm>
#include <cmath>

namespace ane::compiler
{

namespace
{

using layer::Operation;

/// The layer's second source, if the layer is this operation and that is a constant.
const Layers::Tensor *constantOf(const Layers &layers, const Layer &layer, Operation operation)
{
	const auto *binary = std::get_if<layer::Binary>(&layer.op);

	if (!binary || binary->operation != operation || binary->relu)
		return nullptr;

	const Layers::Tensor &second = layers.tensors[layer.sources[1]];
	return second.constant ? &second : nullptr;
}

std::vector<float> valuesOf(const Layers::Tensor &tensor)
{
	std::vector<float> values(elementsOf(tensor.dims));

	Weights{ *tensor.constant, 1, std::ssize(values) }.read(0, values);
	return values;
}

} // namespace

std::optional<Affine> affineOf(const Layers &layers, const Layer &first, const Layer &second)
{
	const Layers::Tensor *gains = constantOf(layers, first, Operation::Multiply);
	const Layers::Tensor *offsets = constantOf(layers, second, Operation::Add);

	if (!gains || !offsets || gains->dims != offsets->dims ||
	    second.sources[0] != first.result ||
	    layers.tensors[first.sources[0]].dims != layers.tensors[first.result].dims)
		return {};

	Affine affine{ longestAxis(gains->dims, [](Axis) { return true; }), valuesOf(*offsets) };
	if (affine.axis == noRow || gains->dims[affine.axis] != elementsOf(gains->dims))
		return {};

	// The engine adds first, so each offset must survive being divided by its gain.
	const std::vector<float> factors = valuesOf(*gains);
	for (size_t i = 0; i < factors.size(); i++) {
		float &offset = affine.factors[i];

		offset /= Half::from(factors[i]).toFloat();
		if (offset != 0 && !isNormalHalf(offset))
			return {};
	}
	affine.factors.insert(affine.factors.end(), factors.begin(), factors.end());
	return affine;
}

Value applyAffine(Planner &planner, const Value &x, const Affine &affine)
{
	const Axis row = planner.anyRow(x);
	const Axis rows =
		longestAxis(x->dims, [&](Axis axis) { return axis != row && axis != affine.axis; });
	const int64_t channels = x->dims[affine.axis];
	const Block factors =
		matrixOf(planner.arrange(valueOf(Constant::of(DataType::Float32, { 2, channels },
							      affine.factors)),
					 1),
			 0, 1);
	const std::array views{ planner.arrange(x, row), planner.fresh(x->dims, row) };
	const std::array inner{ affine.axis, rows, row };
	std::vector<Loop> loops = loopsOver(views, inner, 1);

	loops.push_back(
		{ channels, { views[0].stride(affine.axis), views[1].stride(affine.axis) } });
	forEachBlocks(loops, 2, { matrixOf(views[0], rows, row), matrixOf(views[1], rows, row) },
		      [&](std::span<const Block> at) {
			      planner.add(step::Affine{ at[0], factors, at[1] });
		      });
	return valueOf(views[1]);
}

} // namespace ane::compiler
