// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "offer.h"

#include <ane/compiler.h>

namespace ane::ort
{

/// Whether a tensor like this can go into a model or come out of one.
bool fitsAPort(const Graph::Value &value);
bool isFixed(const Graph::Value &value);

/// What the compiler says of an offer, with likely sizes for its dynamic axes.
class Trial
{
public:
	/// Tries a few sizes, and keeps those at which the most nodes are accepted.
	Trial(const Offer &offer, Generation target);

	/// One for each node.
	const std::vector<Verdict> &verdicts() const { return verdicts_; }
	/// At the trial's sizes, if they can be told.
	const Graph::Value &value(const std::string &name) const { return values_.at(name); }

	/// The verdicts once the nodes in @p withheld run elsewhere and @p outputs must come out.
	/// They may differ: the compiler accepts some nodes only as parts of a larger pattern.
	std::vector<Verdict> retry(const std::vector<bool> &withheld,
				   const std::set<std::string> &outputs) const;

private:
	struct Sizes {
		int64_t batch;
		int64_t length;
		/// Of a picture.
		int64_t side;
	};

	Trial(const Offer &offer, Generation target, Sizes sizes);

	std::vector<Verdict> ask(const Graph &graph) const;
	size_t refusals() const;

	Generation target_;
	Graph graph_;
	std::map<std::string, Graph::Value> values_;
	std::vector<Verdict> verdicts_;
};

} // namespace ane::ort
