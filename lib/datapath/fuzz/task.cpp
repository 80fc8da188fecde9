// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The chip model executes whatever a guest sends. An input is a word holding the generation and the
// task's length, then the task, and then the bytes that fill all of memory.

#include <ane/datapath.h>
#include <ane/task.h>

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
bool isLarge(Generation generation, std::span<const uint32_t> words)
{
	using enum Field;
	Task task(generation);

	try {
		task.load(words);
	} catch (const Error &) {
		return false;
	}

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
	if (isLarge(generation, words))
		return 0;

	const auto outcome = datapath::Engine(generation).execute(words, bases, memory);
	if (outcome.reason.empty() != (outcome.status == datapath::Status::Done))
		std::abort();
	return 0;
}
