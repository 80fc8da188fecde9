// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The chip model executes whatever a guest sends. An input is a word holding the generation, the
// task's length and whether to mend it, then the task, and then the bytes that fill all of memory.

#include <ane/datapath.h>
#include <ane/task.h>

#include "geometry.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

namespace
{

using namespace ane;

class Pattern : public datapath::Memory
{
public:
	explicit Pattern(std::span<const std::byte> bytes) : bytes_(bytes) {}

	bool read(datapath::Stream, uint64_t address, std::span<std::byte> into) override
	{
		if (address > size || into.size() > size || bytes_.empty())
			return false;
		for (size_t done = 0; done < into.size();) {
			const size_t at = (address + done) % bytes_.size();
			const size_t count = std::min(into.size() - done, bytes_.size() - at);

			std::memcpy(&into[done], &bytes_[at], count);
			done += count;
		}
		return true;
	}

	bool write(uint64_t address, std::span<const std::byte>) override { return address < size; }

private:
	static constexpr uint64_t size = 1 << 20;

	std::span<const std::byte> bytes_;
};

/// Too slow to search through. Unit tests cover the datapath's own limits.
bool isLarge(const Task &task)
{
	using enum Field;
	const auto product = [&](std::initializer_list<Field> fields) {
		double total = 1;

		for (const Field field : fields)
			total *= task.get(field);
		return total;
	};
	const double elements = std::max(product({ Groups, Cin, Hin, Win }),
					 product({ Groups, Cout, Hout, Wout, Ox, Oy }));
	const double products = product({ Groups, Cout, Hout, Wout, Cin, Kh, Kw });

	return elements > 0x2000 || products > 0x40000;
}

/// Few changes to a task's shapes leave it within the rules, and the search must get past them.
void mend(Task &task)
{
	using enum Field;
	const geometry::Sharing sharing(task);
	const uint64_t halves = uint64_t{ geometry::windowDepth(task) } * task.get(Kh) *
					task.get(Kw) * task.get(Ox) * task.get(Oy) +
				task.get(BiasMode);

	task.set(L2Src1Offset, 0).set(L2Src2Offset, 0x80000).set(L2ResultOffset, 0x100000);
	if (!geometry::readsWeights(task) || task.get(Sparse) || task.get(Palettised))
		return;
	for (unsigned engine = 0; engine < neuralEngines; engine++) {
		uint64_t lanes = 0;

		for (uint32_t round = 0; round < sharing.rounds(); round++)
			lanes += sharing.share(round, engine).count;

		const uint64_t size =
			geometry::readsWovenWeights(task)
				? roundUp(sharing.lanes() * halves * sizeof(Half), lineSize)
				: task.get(Groups) *
					  roundUp(lanes * halves * sizeof(Half), lineSize);
		task.set(CoeffEn, lanes != 0, engine);
		task.set(CoeffSize, size + (geometry::tableLeadsStreams(task) ? tableSize : 0),
			 engine);
	}
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 4 || size < 4 + data[1] * sizeof(uint32_t))
		return 0;

	const Generation generation = data[0] % 2 ? Generation::H13 : Generation::H14;
	const std::span rest = as_bytes(std::span(data, size)).subspan(4);
	const std::array<uint64_t, 8> bases{};
	std::vector<uint32_t> words(data[1]);
	Pattern memory(rest.subspan(words.size() * 4));

	std::copy_n(rest.begin(), words.size() * 4, as_writable_bytes(std::span(words)).begin());
	try {
		Task task(generation);

		task.load(words);
		if (isLarge(task))
			return 0;
		if (data[2] % 2) {
			mend(task);
			words = task.encode();
		}
	} catch (const Error &) {
		// The engine gets malformed words as they are.
	}

	const auto outcome = datapath::Engine(generation).execute(words, bases, memory);
	if (outcome.reason.empty() != (outcome.status == datapath::Status::Done))
		std::abort();
	return 0;
}
