// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "forms.h"

#include "builder.h"
#include "geometry.h"

#include <algorithm>

namespace forms
{

using namespace ane;
using enum Field;

namespace
{

/// The route words of a source and of a result, without their two low bits.
constexpr uint32_t sourceInL2 = 0x100 >> 2;
constexpr uint32_t resultInL2 = 0x140 >> 2;
constexpr unsigned weaveShift = 8 - 2;

uint64_t sizeOf(const Shape &shape)
{
	return uint64_t{ shape.n } * shape.c * shape.h * roundUp(shape.w * sizeof(Half), lineSize);
}

Form single(std::string name, Task task, const Shape &from, const Shape &to)
{
	Form form{ std::move(name), {}, {} };

	task.set(Groups, from.n).bind(Port::Source1, input).bind(Port::Destination, output);
	form.sizes[input] = sizeOf(from);
	form.sizes[output] = sizeOf(to);
	if (task.get(Src2Type)) {
		task.bind(Port::Source2, secondInput);
		form.sizes[secondInput] = sizeOf(from);
	}
	form.tasks = { task };
	return form;
}

/// Streams of one size, end to end.
void addStreams(Form &form, uint32_t size)
{
	Task &task = form.tasks.back();
	const unsigned cores = 1U << task.get(ActiveNe);

	task.set(KernelEn, 1).set(KernelBit9, 1).bind(Port::Coefficients, constants);
	for (unsigned core = 0; core < cores; core++)
		task.set(CoeffEn, 1, core)
			.set(CoeffBase, core * size, core)
			.set(CoeffSize, size, core);
	form.sizes[constants] = uint64_t{ cores } * size;
}

Form convolution(std::string name, const builder::Convolution &plan, uint32_t streamSize)
{
	Form form =
		single(std::move(name), builder::convolution(h14, plan), plan.input, plan.output);

	addStreams(form, streamSize);
	return form;
}

Form changed(Form form, std::initializer_list<std::pair<Field, uint32_t>> values)
{
	for (const auto &[field, value] : values)
		form.tasks.back().set(field, value);
	return form;
}

Form planar(std::string name, const Shape &shape, TaskKind kind)
{
	const Shape reduced{ shape.n, shape.c, 1, 1 };

	return single(std::move(name), builder::planar(h14, shape, kind), shape,
		      kind == KindUnaryReduce ? reduced : shape);
}

Form copy(std::string name, const Shape &shape)
{
	return single(std::move(name), builder::bypass(h14, shape, 2), shape, shape);
}

Form table()
{
	Form form = copy("table", { 1, 4, 2, 40 });
	std::vector<std::byte> bytes(lineSize);

	builder::addCoefficients(form.tasks[0], { {}, {}, builder::TableWords{} }, bytes);
	form.sizes[constants] = bytes.size();
	return form;
}

Form pool()
{
	Form form =
		changed(planar("pool", { 1, 3, 9, 70 }, KindPooling), { { Kw, 3 },
									{ Kh, 3 },
									{ Sx, 2 },
									{ Sy, 2 },
									{ Px, 1 },
									{ Py, 1 },
									{ Wout, 35 },
									{ Hout, 5 },
									{ TileHeight, 5 },
									{ PadMode, 1 },
									{ Reduce, ReduceMaximum },
									{ DstRow, 0x80 },
									{ DstPlane, 5 * 0x80 } });

	form.sizes[output] = sizeOf({ 1, 3, 5, 35 });
	return form;
}

/// The registers give the size before upsampling.
Form upsampling()
{
	return changed(
		convolution("upsampling", { { 1, 4, 3, 20 }, { 1, 4, 6, 40 }, 2, 0, 1 }, lineSize),
		{ { Ox, 2 },
		  { Oy, 2 },
		  { Wout, 20 },
		  { Hout, 3 },
		  { TileHeight, 3 },
		  { Unicast, 1 },
		  { Palettised, 1 },
		  { PaletteBits, 4 } });
}

/// The second of two tasks that each make half of the channels.
Form slice()
{
	Form form = convolution("slice", { { 1, 4, 2, 8 }, { 1, 8, 2, 8 }, 2, 1, 1 }, lineSize);

	form.tasks[0].set(DstOffset, form.sizes[output]);
	form.sizes[output] *= 2;
	return form;
}

/// One task writes scratch with 8 channels side by side, and the next reads it.
Form interleaved()
{
	constexpr Shape shape{ 1, 12, 2, 10 };
	constexpr uint32_t row = 0xc0;
	Form form = copy("interleaved", shape);
	Task writer = form.tasks[0];
	Task reader = form.tasks[0];

	writer.set(L2ResultHints, writer.get(L2ResultHints) ^ (1 ^ 8) << weaveShift);
	writer.set(DstFormat, 0x08302031).set(DstRow, row).set(DstPlane, shape.h * row);
	reader.set(L2SrcHints, reader.get(L2SrcHints) ^ (1 ^ 8) << weaveShift);
	reader.set(Src1Format, 0x08002031).set(Src1Row, row).set(Src1Plane, shape.h * row);
	form.tasks = { writer.bind(Port::Destination, scratch),
		       reader.set(Src1Dependency, 1).bind(Port::Source1, scratch) };
	form.sizes[scratch] = uint64_t{ 2 } * shape.h * row;
	return form;
}

Task &keepResult(Task &task, uint32_t offset, uint32_t channelStride)
{
	task.set(DstEn, 0).set(DstBufferMode, 0).set(ResultType, RouteL2);
	return task.set(L2ResultHints, resultInL2)
		.set(L2ResultOffset, offset)
		.set(L2ResultChannel, channelStride);
}

/// x[8, 40] is turned into the L2, and the product with w[64, 40] is turned back.
Form linear()
{
	Form form = convolution("linear", { { 1, 40, 1, 8 }, { 1, 64, 1, 8 }, 4, 2, 1 }, 0x140);
	Task product = form.tasks[0];
	Task turn = copy("", { 1, 8, 1, 40 }).tasks[0];

	keepResult(turn, 0, 0x10).set(Transpose, 1).set(CommonBit29, 1).set(L2Src1Offset, 0x1000);
	product.set(SrcEn, 0).set(Src1Type, RouteL2).set(L2SrcHints, sourceInL2);
	form.tasks = { turn, product.set(Transpose, 1).set(DstPlane, 0x80) };
	form.sizes[input] = sizeOf({ 1, 8, 1, 40 });
	form.sizes[output] = sizeOf({ 1, 8, 1, 64 });
	return form;
}

/// Two batches of a[136, 8] * b[8, 4], with a woven into scratch. The last round has one block.
Form wovenProduct()
{
	constexpr uint32_t block = 0x80;
	constexpr uint32_t blocks = 17;
	Form form = convolution("woven", { { 2, 8, 1, 4 }, { 2, 136, 1, 4 }, 4, 3, 1 }, block);
	Task product = form.tasks[0];
	Task weave = planar("", { 2, 136, 1, 8 }, KindUnary).tasks[0];

	weave.set(L2ResultHints, weave.get(L2ResultHints) ^ (1 ^ 8) << weaveShift);
	weave.set(DstFormat, 0x08302031).set(DstPlane, block).set(DstGroup, blocks * block);
	weave.bind(Port::Source1, secondInput).bind(Port::Destination, scratch);
	product.set(CommonBit29, 1).set(KernelHints, 0x10).set(HeaderForm, 3);
	product.set(CoeffGroup, blocks * block).set(CoeffRound, neuralEngines * block);
	form.tasks = { weave, product.bind(Port::Coefficients, scratch) };
	form.sizes[constants] = 0;
	form.sizes[scratch] = uint64_t{ 2 } * blocks * block;
	form.sizes[secondInput] = sizeOf({ 2, 136, 1, 8 });
	return form;
}

/// The mean stays in the L2. The deviation reads x as its second source alone.
Form layerNorm()
{
	constexpr Shape shape{ 1, 8, 1, 48 };
	Form form = planar("norm", shape, KindUnary);
	Task mean = planar("", shape, KindUnaryReduce).tasks[0];
	Task deviation = planar("", shape, KindBinaryReduce).tasks[0];
	Task normalise = form.tasks[0];

	keepResult(mean, 0x1000, 0).set(TransposePlanar, 1);
	keepResult(deviation, 0x1020, 0).set(TransposePlanar, 1).set(TransposeSrc1, 1);
	deviation.set(Src1Type, RouteL2).set(SourceRoute, 2).set(Broadcast1, BroadcastW);
	deviation.set(L2Src1Offset, 0x1000).bind(Port::Source2, input);
	normalise.set(TaskType, KindGain).set(Use2, 1).set(TransposeSrc2, 1);
	form.tasks = { mean, deviation, normalise.set(L2Src2Offset, 0x1000).set(L2Src2Row, 0x20) };
	return form;
}

/// An 8-bit source has the format that a task starts with.
Form bytes()
{
	Form form = copy("bytes", { 1, 4, 3, 100 });
	const Task &model = form.tasks[0];
	Task task(h14);

	for (size_t i = 0; i < placesOf(h14).size(); i++) {
		const auto field = static_cast<Field>(i);

		if (model.get(field) != task.get(field) && field != Src1Format &&
		    field != Src1Weave)
			task.set(field, model.get(field));
	}
	task.set(Src1Element, 0).set(L2SrcHints, 0x500130 >> 2);
	task.set(Src1Row, 0x80).set(Src1Plane, 3 * 0x80);
	form.tasks = { task.bind(Port::Source1, input).bind(Port::Destination, output) };
	form.sizes[input] = uint64_t{ 4 } * 3 * 0x80;
	return form;
}

std::vector<Form> makeAll()
{
	constexpr Shape image{ 1, 4, 6, 10 };

	return {
		planar("add", { 1, 3, 4, 40 }, KindBinary),
		planar("scalar", { 1, 5, 1, 1 }, KindUnary),
		planar("mean", image, KindUnaryReduce),
		copy("copy", { 1, 4, 3, 33 }),
		changed(copy("kept", image), { { Src1Type, RouteBoth } }),
		table(),
		changed(convolution("3x3", { image, { 1, 8, 6, 10 }, 2, 1, 3 }, 0xc0),
			{ { BiasMode, 1 } }),
		changed(convolution("strips", { image, image, 2, 0, 3 }, 0x80),
			{ { TileHeight, 4 } }),
		changed(convolution("depthwise", { image, image, 2, 0, 3 }, lineSize),
			{ { Unicast, 1 } }),
		changed(convolution("fused table", { image, image, 2, 0, 1 }, 0xc0),
			{ { Nonlinear, ActivationTable } }),
		convolution("groups", { { 3, 4, 2, 10 }, { 3, 4, 2, 10 }, 2, 0, 1 }, 3 * lineSize),
		convolution("uneven", { image, { 1, 7, 6, 10 }, 2, 1, 1 }, lineSize),
		changed(convolution("stride", { image, { 1, 4, 3, 5 }, 2, 0, 3 }, 0x100),
			{ { Sx, 2 }, { Sy, 2 }, { Sparse, 1 }, { KernelSparseHint, 1 } }),
		pool(),
		upsampling(),
		slice(),
		interleaved(),
		linear(),
		wovenProduct(),
		layerNorm(),
		bytes(),
	};
}

} // namespace

RawChain join(std::span<const std::vector<uint32_t>> tasks)
{
	RawChain chain;

	chain.generation = h14;
	chain.words.resize(4);
	for (const std::vector<uint32_t> &task : tasks) {
		const size_t start = roundUp(chain.words.size(), 4);

		chain.words.resize(start);
		chain.words.insert(chain.words.end(), task.begin(), task.end());
		chain.words[start] = placeOf(h14, TaskWords).insert(task[0], task.size());
		chain.words[start + 2] =
			(chain.count ? 0 : 0x08) | (&task == &tasks.back() ? 0x22 : 0);
		chain.count++;
	}
	return chain;
}

RawChain Form::chain() const
{
	Chain chain(h14);

	for (const Task &task : tasks)
		builder::append(chain, task, &task == &tasks.back());
	return RawChain(chain);
}

const std::vector<Form> &all()
{
	static const std::vector<Form> forms = makeAll();

	return forms;
}

Form named(std::string_view name)
{
	return all().at(std::ranges::find(all(), name, &Form::name) - all().begin());
}

} // namespace forms
