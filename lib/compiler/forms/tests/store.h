// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "../target.h"

#include <cstring>
#include <map>

namespace ane::compiler::forms
{

/// Buffers that are only counted, and the forms of the steps that use them.
class Store : public Buffers
{
public:
	struct Buffer {
		enum Kind {
			Tensor,
			Scratch,
			Constant
		} kind;
		uint64_t size;
		std::function<void(std::span<std::byte>)> write{};
	};

	explicit Store(Generation chip) : generation(chip) {}

	BufferId temporary(uint64_t size) override { return add({ Buffer::Scratch, size }); }
	BufferId spill(uint64_t size) override { return temporary(size); }

	BufferId constant(uint64_t size, std::function<void(std::span<std::byte>)> write) override
	{
		return add({ Buffer::Constant, size, std::move(write) });
	}

	BufferId table(const isa::TableWords &words) override
	{
		return constant(tableSize, [words](std::span<std::byte> into) {
			std::memcpy(into.data(), words.data(), tableSize);
		});
	}

	BufferId add(Buffer buffer)
	{
		buffers.push_back(std::move(buffer));
		return buffers.size() - 1;
	}

	/// A tensor whose rows are padded to lines.
	Block padded(const Shape &shape)
	{
		const geometry::Strides strides = geometry::paddedStrides(shape);

		return { add({ Buffer::Tensor, shape.n * strides.group }),
			 0,
			 shape,
			 strides.group,
			 strides.channel,
			 strides.row };
	}

	void append(const Step &step, bool asApple = false)
	{
		Target target(generation, *this, forms);

		target.asApple = asApple;
		std::visit([&](const auto &work) { forms::append(target, work); }, step);
	}

	std::vector<Description> tasks() const
	{
		std::vector<Description> all;

		for (const Form &form : forms)
			all.insert(all.end(), form.tasks.begin(), form.tasks.end());
		return all;
	}

	/// End to end.
	std::vector<std::byte> constants() const
	{
		std::vector<std::byte> bytes;

		for (const Buffer &buffer : buffers) {
			if (buffer.kind == Buffer::Constant) {
				bytes.resize(bytes.size() + buffer.size);
				buffer.write(std::span(bytes).last(buffer.size));
			}
		}
		return bytes;
	}

	Generation generation;
	std::vector<Buffer> buffers;
	std::vector<Form> forms;
};

/// Calls @p visit with the port, the tile and the offset of each address in the task.
template <typename Visit>
void forEachAddress(Description &task, Visit &&visit)
{
	const auto operand = [&](Port port, Operand &which) {
		if (auto &transfer = which.memory ? which.memory : which.spill)
			visit(port, *transfer->tile, transfer->offset);
	};
	auto *neural = std::get_if<isa::Neural>(&task.unit);

	operand(Port::Source1, task.source);
	if (task.second)
		operand(Port::Source2, *task.second);
	if (neural && neural->streams)
		visit(neural->streams->tableApart ? Port::Table : Port::Coefficients,
		      neural->streams->tile, neural->streams->offset);
	operand(Port::Destination, task.result);
}

/// Gives each product the task that wrote its weights.
inline void nameWriters(std::span<Description> tasks)
{
	std::map<unsigned, uint32_t> writers;

	for (uint32_t i = 0; i < tasks.size(); i++) {
		forEachAddress(tasks[i], [&](Port port, unsigned buffer, uint64_t) {
			if (port == Port::Destination)
				writers[buffer] = i;
			else if (port == Port::Coefficients && writers.contains(buffer))
				tasks[i].after = writers[buffer];
		});
	}
}

/// Reads [output][weight].
inline Kernel kernelOf(std::vector<Half> weights, std::vector<Half> biases = {})
{
	return { [all = std::move(weights)](uint32_t output, std::span<Half> into) {
			std::ranges::copy(std::span(all).subspan(output * into.size(), into.size()),
					  into.begin());
		},
		 std::move(biases) };
}

} // namespace ane::compiler::forms
