// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "streams.h"

namespace ane::isa
{

namespace
{

void appendHalves(std::vector<std::byte> &bytes, std::span<const Half> values)
{
	const std::span raw = as_bytes(values);

	bytes.insert(bytes.end(), raw.begin(), raw.end());
}

void appendWeights(const Shape &output, const Coefficients &coefficients,
		   std::span<const geometry::Share> shares, std::vector<std::byte> &constants)
{
	const size_t channels = output.c;
	const size_t taps = coefficients.weights.size() / (channels * output.n);
	std::vector<Half> round;

	for (size_t group = 0; group < output.n; group++) {
		for (const geometry::Share &share : shares) {
			const size_t first = group * channels + share.first;

			if (!coefficients.biases.empty())
				appendHalves(
					constants,
					std::span(coefficients.biases).subspan(first, share.count));
			round.resize(taps * share.count);
			for (size_t tap = 0; tap < taps; tap++)
				for (size_t lane = 0; lane < share.count; lane++)
					round[tap * share.count + lane] =
						coefficients.weights[(first + lane) * taps + tap];
			appendHalves(constants, round);
		}
		constants.resize(roundUp(constants.size(), lineSize));
	}
}

} // namespace

Streams packStreams(const Encoder &encoder, const Shape &output, const Neural &neural,
		    const Coefficients &coefficients, std::vector<std::byte> &constants)
{
	const std::optional<TableWords> &table = coefficients.table;
	const auto end = [&] { return static_cast<uint32_t>(constants.size()); };
	Streams streams{ .biased = !coefficients.biases.empty(), .tabled = table.has_value() };

	constants.resize(roundUp(constants.size(), lineSize));
	if (table && !encoder.tableLeadsStreams) {
		streams.tableApart = end();
		appendHalves(constants, *table);
	}
	if (coefficients.weights.empty() && !(table && encoder.tableLeadsStreams))
		return streams;

	for (const auto &shares :
	     geometry::shareChannels(output.c, neural.activeNe, neural.ocgSize)) {
		const uint32_t start = end();

		if (table && encoder.tableLeadsStreams)
			appendHalves(constants, *table);
		if (!coefficients.weights.empty())
			appendWeights(output, coefficients, shares, constants);
		streams.engines.push_back({ start, end() - start });
	}
	return streams;
}

} // namespace ane::isa
