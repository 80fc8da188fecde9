// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Constants that float16 can't hold. Each is replaced where that changes no result, or refused.
#include "passes.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ane::compiler::front
{

namespace
{

float largestOf(const Array &array)
{
	return front::largestOf(array.type, { array.first, array.count() * sizeOf(array.type) });
}

float largestOf(const std::vector<float> &values, float otherwise)
{
	return values.empty() ? otherwise
			      : front::largestOf(DataType::Float32, as_bytes(std::span(values)));
}

/// What becomes of a tensor. In a logit, a very negative number is as good as any other. A mask is
/// what is added to logits.
struct Fate {
	enum Kind {
		Other,
		Logits,
		Mask,
		Unread
	} kind = Unread;
	/// The one that the softmax runs along, if it can be told.
	std::optional<size_t> axis{};

	void meet(const Fate &other)
	{
		axis = kind == Unread || axis == other.axis ? other.axis : std::nullopt;
		kind = std::min(kind, other.kind);
	}
};

/// Whether a product with @p factor leaves a mask large and finite, or clears it.
bool keepsMasks(const Net &net, TensorId factor)
{
	const double value = net.scalar(factor).value_or(0);

	return net[factor].truth || (value >= 1.0 / 16 && value <= 2);
}

/// What layer @p id does with its source @p index, given what becomes of its own result.
Fate fateOfSource(const Net &net, TensorId id, size_t index, Fate fate)
{
	const size_t last = net[id].dims.size() - 1;

	if (net.as<layer::Softmax>(id))
		return { Fate::Logits, last };
	if (net[id].guard)
		return { Fate::Mask, last };
	if (net.rearranges(id))
		return { fate.kind, fate.axis ? net.axisBefore(id, *fate.axis) : std::nullopt };
	if (fate.kind == Fate::Other || net.as<layer::Slice>(id) || net.as<layer::Concat>(id) ||
	    net.as<layer::Expand>(id) || net.is(id, Operation::Minimum) ||
	    net.is(id, Operation::Maximum))
		return fate;
	if (net.is(id, Operation::Add) || net.is(id, Operation::Subtract))
		return { Fate::Mask, fate.axis };
	if (net.is(id, Operation::Multiply) && keepsMasks(net, net.source(id, 1 - index)))
		return fate;
	return { Fate::Other };
}

/// Whether each row has a value that outweighs the masked ones, whatever they are set to. A row
/// that is minus infinity throughout has no softmax.
bool leavesEachRowOpen(Builder &b, const Array &mask, std::optional<size_t> axis)
{
	if (!axis)
		return false;

	const Value best =
		b.reduce(layer::Reduce::Maximum, Value(mask), { static_cast<int64_t>(*axis) });
	return std::ranges::all_of(b.store.reals(*best.constant), [](double value) {
		return value > masked / 2 || std::isinf(value);
	});
}

/// Whether the product @p id turns zeros and ones into a mask. A mask that is an input can't be
/// proved to hold only those, so it is told by how exporters use one: as (1 - m) or (m - 1) times
/// a large number, or as it is, times one that no arithmetic has a use for.
bool makesMask(const Net &net, TensorId id, const Fate &fate)
{
	constexpr int mostViews = 8;
	constexpr double absurd = -1e8;
	TensorId at = net.source(id);

	for (int i = 0; i < mostViews && !net[at].truth; i++)
		if (net.rearranges(at) || net.as<layer::Expand>(at) || net.as<layer::Slice>(at))
			at = net.source(at);
	if (net[at].truth)
		return true;
	if (fate.kind != Fate::Mask)
		return false;
	if (!net[at].op)
		return net.scalarOperand(id, Operation::Multiply).value_or(0) <= absurd;
	return net.scalarOperand(at, Operation::Add) == -1 ||
	       (net.is(at, Operation::Subtract) && net.scalar(net.source(at)) == 1);
}

/// Whether the constant that layer @p id reads may be limited to a mask's size.
bool maySoften(Builder &b, TensorId id, TensorId constant, const Fate &fate)
{
	const Net &net = b.net;

	if (fate.kind == Fate::Other)
		return false;
	if (net.is(id, Operation::Multiply))
		return makesMask(net, id, fate);
	if (net.is(id, Operation::Add) || net.is(id, Operation::Minimum))
		return leavesEachRowOpen(b, *net[constant].constant, fate.axis);
	return net.as<layer::Concat>(id);
}

Array limited(Store &store, const Array &array, double low, double high)
{
	Reals values = store.reals(array);

	for (double &value : values)
		value = std::clamp(value, low, high);
	return store.make(DataType::Float32, array.dims, values);
}

void checkNumber(double size, std::string_view what)
{
	if (std::isnan(size))
		refuse("{} is NaN", what);
	if (size > largestHalf)
		refuse("{} has a magnitude of {:g}, and float16 ends at 65504", what, size);
}

void checkActivation(const Activation &activation)
{
	const bool clips = activation.kind == Activation::Clip;

	if (!clips || activation.alpha != -HUGE_VALF)
		checkNumber(std::abs(activation.alpha), clips ? "a bound" : "alpha");
	if (!clips || activation.beta != HUGE_VALF)
		checkNumber(std::abs(activation.beta), clips ? "a bound" : "beta");
}

void checkWeights(const Weights &weights)
{
	const double stored = front::largestOf(weights.values.type, weights.values.bytes);

	checkNumber(largestOf(weights.biases, 0), "a bias");
	if (stored * largestOf(weights.rowScales, 1) * largestOf(weights.columnScales, 1) <=
	    largestHalf)
		return;

	std::vector<float> values(weights.columns);
	for (int64_t row = 0; row < weights.rows; row++) {
		weights.read(row, values);
		checkNumber(largestOf(values, 0), "a weight");
	}
}

} // namespace

bool isModerate(const Array &factors)
{
	const float largest = largestOf(factors);

	return largest >= smallestHalf && largest <= largestHalf;
}

void softenMasks(Builder &b)
{
	Net &net = b.net;
	std::vector<Fate> fates(net.size());
	// All the layers of a transformer share one mask. The old array is kept for its address.
	std::map<std::tuple<const std::byte *, Dims, double, double>, std::pair<Array, Array>> done;
	const auto limit = [&](Array &array, double low, double high) {
		auto &entry = done[{ array.first, array.dims, low, high }];

		if (!entry.second.first)
			entry = { array, limited(b.store, array, low, high) };
		array = entry.second;
	};

	for (const TensorId id : net.outputs)
		fates[id].kind = Fate::Other;
	for (auto next = net.order.rbegin(); next != net.order.rend(); ++next) {
		const TensorId id = *next;

		for (size_t i = 0; i < net[id].sources.size(); i++) {
			const TensorId source = net.source(id, i);
			std::optional<Array> &constant = net[source].constant;

			fates[source].meet(fateOfSource(net, id, i, fates[id]));
			if (!constant || !(largestOf(*constant) > -masked))
				continue;
			if (net.is(id, Operation::Maximum))
				limit(*constant, -largestHalf, HUGE_VAL);
			if (net.is(id, Operation::Minimum))
				limit(*constant, -HUGE_VAL, largestHalf);
			if (maySoften(b, id, source, fates[id]))
				limit(*constant, masked,
				      net.is(id, Operation::Multiply) ? -masked : HUGE_VAL);
		}
	}

	// From the first changed constant to the softmax, tensors don't hold the graph's values.
	std::vector<bool> changed(net.size());
	for (const TensorId id : net.order) {
		for (const TensorId source : net[id].sources)
			if (changed[source] ||
			    (net[source].constant && largestOf(*net[source].constant) >= -masked))
				changed[id] = fates[id].kind != Fate::Other || net[id].guard;
		if (changed[id])
			net[id].name.clear();
	}
}

std::optional<Value> sharpenGates(Builder &b, TensorId id)
{
	const Net &net = b.net;
	std::vector<TensorId> after = { id };

	if (!net.as<layer::Normalise>(id))
		return {};
	while (net.rearranges(net.source(after.back())))
		after.push_back(net.source(after.back()));

	const TensorId gated = net.source(after.back());
	const Activation::Kind kind = net.activation(gated).kind;
	if (kind != Activation::Gelu && kind != Activation::GeluTanh && kind != Activation::Silu)
		return {};

	// The two forms of GELU are closer to each other than a table is to either.
	const Value x = b.valueOf(net.source(gated));
	const auto normal = [&] {
		const Value erf =
			b.activate(b.times(x, 1 / std::numbers::sqrt2), { Activation::Erf });

		return b.plus(b.times(erf, 0.5), 0.5);
	};
	Value value = b.times(x, kind == Activation::Silu ? b.activate(x, { Activation::Sigmoid })
							  : normal());

	for (auto next = after.rbegin(); next != after.rend(); ++next)
		value = b.add(*net[*next].op, { value }, net[*next].dims);
	return value;
}

std::optional<Value> splitTinyFactors(Builder &b, TensorId id)
{
	// From here down, float16 has fewer than 8 bits.
	constexpr double coarse = smallestNormalHalf / 8;
	const auto isTiny = [](double value) { return value != 0 && std::abs(value) < coarse; };
	const Array *factors = b.net.operand(id, Operation::Multiply);

	if (!factors || factors->count() == 1 || !isModerate(*factors))
		return {};

	Reals first = b.store.reals(*factors);
	if (std::ranges::none_of(first, isTiny))
		return {};

	Reals second(first.size(), 1);
	for (size_t i = 0; i < first.size(); i++) {
		if (isTiny(first[i]))
			second[i] = smallestNormalHalf;
		first[i] /= second[i];
	}

	const Value most = b.times(b.valueOf(b.net.source(id)), b.constant(factors->dims, first));
	return b.times(most, b.constant(factors->dims, second));
}

void checkRange(const Net &net, TensorId id)
{
	if (net[id].constant)
		checkNumber(largestOf(*net[id].constant), "a constant");
	for (const TensorId source : net[id].sources) {
		if (!net[source].constant)
			continue;

		const float largest = largestOf(*net[source].constant);
		checkNumber(largest, "a constant");
		if (largest != 0 && largest < smallestHalf &&
		    (net.is(id, Operation::Multiply) || net.as<layer::Product>(id)))
			refuse("it multiplies by {:g} or less, which float16 flushes to zero",
			       largest);
	}
	if (const auto *convolve = net.as<layer::Convolve>(id)) {
		checkWeights(convolve->weights);
		checkActivation(convolve->activation);
	}
	if (const auto *linear = net.as<layer::Linear>(id)) {
		checkWeights(linear->weights);
		checkActivation(linear->activation);
	}
	if (const auto *normalise = net.as<layer::Normalise>(id))
		checkNumber(normalise->epsilon, "epsilon");
	checkActivation(net.activation(id));
}

} // namespace ane::compiler::front
