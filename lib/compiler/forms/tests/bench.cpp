// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "bench.h"

#include <ane/engine.h>

#include "checked_chain.h"
#include "rules.h"

#include <cmath>

#include <fmt/format.h>

namespace ane::compiler::forms
{

namespace
{

/// Two of these make a half of about 61,000.
constexpr std::byte dirt{ 0x7b };
constexpr uint64_t mostOperations = 400'000;
constexpr size_t mostTasks = 254;

uint64_t offsetOf(const Block &block, const Index &index)
{
	const Shape &shape = block.shape;

	return block.offset + (shape.n > 1 ? index.n * block.batch : 0) +
	       (shape.c > 1 ? index.c * block.plane : 0) + (shape.h > 1 ? index.h * block.row : 0) +
	       (shape.w > 1 ? index.w * sizeof(Half) : 0);
}

template <typename Visit>
void forEachRow(const Shape &shape, Visit &&visit)
{
	for (uint32_t n = 0; n < shape.n; n++)
		for (uint32_t c = 0; c < shape.c; c++)
			for (uint32_t h = 0; h < shape.h; h++)
				visit(Index{ n, c, h, 0 });
}

std::string checkChain(const Chain &chain, std::span<const uint64_t> sizes)
{
	RawChain raw(chain);
	const ::Verdict verdict = check(raw);

	for (const isa::Violation &violation : isa::checkRules(chain, sizes))
		return fmt::format("task {} {}", violation.task, toString(violation));
	if (!verdict.fault.empty())
		return fmt::format("task {} {}", verdict.badTask, verdict.fault);
	if (!verdict.unbounded.empty())
		return fmt::format("task {} {}", verdict.unboundedTask, verdict.unbounded);
	for (size_t tile = 1; tile < sizes.size(); tile++)
		if (verdict.reach.at(tile) > sizes[tile])
			return fmt::format("task {} reaches past tile {}",
					   verdict.reachTask.at(tile), tile);
	return {};
}

} // namespace

uint32_t Bench::between(uint32_t least, uint32_t most)
{
	return least + random_() % (most - least + 1);
}

uint32_t Bench::oneOf(std::initializer_list<uint32_t> values)
{
	return std::data(values)[between(0, values.size() - 1)];
}

std::vector<Half> Bench::halves(size_t count, double limit)
{
	std::vector<Half> values(count);

	for (Half &value : values)
		value = Half::from(limit * (static_cast<double>(random_()) * 0x1p-31 - 1));
	return values;
}

Block Bench::result(const Shape &shape)
{
	if (oneIn(2))
		return padded(shape);

	Block block{ .offset = lineSize * between(0, 3), .shape = shape };
	std::array axes{ std::pair{ shape.h, &block.row }, std::pair{ shape.c, &block.plane },
			 std::pair{ shape.n, &block.batch } };
	uint64_t size = roundUp(shape.w * sizeof(Half), lineSize);

	std::swap(axes[0], axes.at(between(0, 2)));
	std::swap(axes[1], axes.at(between(1, 2)));
	for (const auto &[count, stride] : axes) {
		size += oneIn(3) ? lineSize : 0;
		*stride = count > 1 ? size : lineSize * between(0, 2);
		size *= count;
	}
	block.buffer = add({ Buffer::Tensor, block.offset + size });
	return block;
}

Block Bench::source(const Shape &shape, double limit)
{
	Block block = result(shape);

	if (oneIn(6))
		block.batch = 0;
	return filled(block, limit);
}

Block Bench::filled(const Block &block, double limit)
{
	std::vector<std::byte> &bytes = memoryOf(block.buffer);

	forEachRow(block.shape, [&](const Index &row) {
		std::memcpy(&bytes.at(offsetOf(block, row)), halves(block.shape.w, limit).data(),
			    block.shape.w * sizeof(Half));
	});
	return block;
}

double Bench::at(const Block &block, const Index &index) const
{
	Half value{};

	std::memcpy(&value, &memory_.at(block.buffer).at(offsetOf(block, index)), sizeof(value));
	return value.toFloat();
}

std::vector<std::byte> &Bench::memoryOf(BufferId buffer)
{
	return memory_.try_emplace(buffer, buffers.at(buffer).size, dirt).first->second;
}

/// As one job, with temporaries of its own.
std::string Bench::execute(std::span<Description> tasks)
{
	std::vector<std::span<std::byte>> tiles(firstTensorTile);
	std::map<BufferId, std::pair<unsigned, uint64_t>> places;
	std::vector<std::byte> constants;
	std::vector<std::byte> scratch;
	Chain chain(generation);

	const auto place = [&](BufferId id) -> std::pair<unsigned, uint64_t> {
		const Buffer &buffer = buffers.at(id);

		if (buffer.kind == Buffer::Tensor) {
			tiles.emplace_back(memoryOf(id));
			return { tiles.size() - 1, 0 };
		}
		if (buffer.kind == Buffer::Scratch) {
			scratch.resize(scratch.size() + buffer.size, dirt);
			return { scratchTile, scratch.size() - buffer.size };
		}
		constants.resize(constants.size() + buffer.size);
		buffer.write(std::span(constants).last(buffer.size));
		return { constantsTile, constants.size() - buffer.size };
	};

	nameWriters(tasks);
	for (Description &task : tasks) {
		forEachAddress(task, [&](Port, unsigned &tile, uint64_t &offset) {
			if (!places.contains(tile))
				places.emplace(tile, place(tile));
			offset += places[tile].second;
			tile = places[tile].first;
		});
		isa::append(chain, isa::encode(generation, task), &task == &tasks.back());
	}
	tiles[constantsTile] = constants;
	tiles[scratchTile] = scratch;

	std::vector<uint64_t> sizes(tiles.size());
	std::ranges::transform(tiles, sizes.begin(), std::ranges::size);
	if (std::string wrong = checkChain(chain, sizes); !wrong.empty())
		return wrong;
	datapath::Engine(generation).run(chain, "the step", tiles);
	return {};
}

std::string Bench::checkValues(const Block &y, const Promise &promise)
{
	const double dirty = Half{ std::bit_cast<uint16_t>(std::array{ dirt, dirt }) }.toFloat();
	const uint64_t sample = divideUp(y.shape.elements() * promise.cost, mostOperations);
	std::string wrong;

	memoryOf(y.buffer);
	forEachRow(y.shape, [&](Index index) {
		for (; index.w < y.shape.w && wrong.empty(); index.w++) {
			const double got = at(y, index);

			if (std::abs(got) < dirty && random_() % sample)
				continue;

			const double wanted = promise.value(index);
			if (!(std::abs(got - wanted) <=
			      promise.absolute + promise.relative * std::abs(wanted)))
				wrong = fmt::format("the value at {} of {} is {}, not {}",
						    toString(index), toString(y.shape), got,
						    wanted);
		}
	});
	return wrong;
}

std::string Bench::checkOutside(const Block &y)
{
	std::vector<std::byte> &bytes = memoryOf(y.buffer);

	forEachRow(y.shape, [&](const Index &row) {
		std::fill_n(&bytes.at(offsetOf(y, row)),
			    roundUp(y.shape.w * sizeof(Half), lineSize), dirt);
	});

	const auto stray = std::ranges::find_if(bytes, [](std::byte at) { return at != dirt; });
	if (stray != bytes.end())
		return fmt::format("byte {} is not the result's", stray - bytes.begin());
	return {};
}

std::string Bench::run(const Step &step, const Block &y, const Promise &promise)
{
	std::vector<Description> job;
	std::string wrong;

	appendForms(step, generation, *this, forms);
	for (const Form &form : forms) {
		if (form.tasks.size() > mostFormTasks)
			return fmt::format("{} has {} tasks", form.name, form.tasks.size());
		if (job.size() + form.tasks.size() > mostTasks) {
			wrong += execute(job);
			job.clear();
		}
		job.insert(job.end(), form.tasks.begin(), form.tasks.end());
	}
	wrong += execute(job);
	if (wrong.empty())
		wrong = checkValues(y, promise);
	return wrong.empty() ? checkOutside(y) : wrong;
}

} // namespace ane::compiler::forms
