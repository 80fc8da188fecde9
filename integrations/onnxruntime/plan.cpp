// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A node's stage is the most times that a path to it comes off the engine. Stages never fall along
// a path, and rise across the CPU, so the engine's nodes of one stage can be one group:
//
//     Conv  Relu  TopK  Conv  Add(Relu, Conv)
//      0     0    cpu    1     1
//
// Nodes start on the engine and only ever move to the CPU, until every rule below holds.
#include "plan.h"

#include "trial.h"

#include <ane/text.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include <fmt/format.h>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace ane::ort
{

namespace
{

/// Converting and copying a value takes the CPU about as long as this many multiply-adds.
constexpr uint64_t costOfACopy = 8;

class Planner
{
public:
	Planner(const Offer &offer, Generation target);

	Plan run(uint64_t leastMultiplyAdds);

private:
	struct Uses {
		std::optional<size_t> maker;
		std::vector<size_t> readers;
		bool output = false;
	};

	/// A tensor that is copied into or out of the engine's memory, for this node.
	struct Edge {
		size_t node;
		const Graph::Value &value;
		bool out;
	};

	bool computes(size_t node) const { return plan_[node].group && !plan_[node].folded; }
	bool leaves(const Uses &uses, std::optional<uint32_t> group) const;
	void drop(size_t node, const std::string &reason);
	std::vector<Edge> edges() const;
	std::vector<size_t> islands() const;

	void assignStages();
	void placeFolded();
	void dropUnfitEdges();
	void dropSmall(uint64_t leastMultiplyAdds);
	void dropRefusedApart();

	const std::vector<Graph::Node> &nodes_;
	Trial trial_;
	/// Of all that is not constant.
	std::unordered_map<std::string, Uses> uses_;
	Plan plan_;
	bool changed_ = false;
};

Planner::Planner(const Offer &offer, Generation target)
	: nodes_(offer.graph.nodes), trial_(offer, target)
{
	for (size_t i = 0; i < nodes_.size(); i++) {
		const Verdict &verdict = trial_.verdicts()[i];

		plan_.push_back({ 0, {}, verdict.folded, verdict.multiplyAdds });
		if (!verdict.refusal.empty())
			drop(i, verdict.refusal);
		for (const std::string &name : nodes_[i].inputs)
			if (offer.values.contains(name))
				uses_[name].readers.push_back(i);
		for (const std::string &name : nodes_[i].outputs)
			if (!name.empty())
				uses_[name].maker = i;
	}
	for (const Graph::Value &output : offer.graph.outputs)
		uses_[output.name].output = true;
}

bool Planner::leaves(const Uses &uses, std::optional<uint32_t> group) const
{
	return uses.output || std::ranges::any_of(uses.readers, [&](size_t reader) {
		       return plan_[reader].group != group;
	       });
}

void Planner::drop(size_t node, const std::string &reason)
{
	if (!plan_[node].group)
		return;
	plan_[node].group.reset();
	plan_[node].reason = reason;
	changed_ = true;
}

std::vector<Planner::Edge> Planner::edges() const
{
	std::vector<Edge> found;

	for (size_t i = 0; i < nodes_.size(); i++) {
		if (!computes(i))
			continue;
		for (const std::string &name : nodes_[i].inputs) {
			if (!uses_.contains(name))
				continue;

			const std::optional<size_t> maker = uses_.at(name).maker;
			if (!maker ||
			    (plan_[*maker].group != plan_[i].group && !plan_[*maker].folded))
				found.push_back({ i, trial_.value(name), false });
		}
		for (const std::string &name : nodes_[i].outputs)
			if (!name.empty() && leaves(uses_.at(name), plan_[i].group))
				found.push_back({ i, trial_.value(name), true });
	}
	return found;
}

/// For each node, one that stands for all those that it is connected to within its group.
std::vector<size_t> Planner::islands() const
{
	std::vector<size_t> leader(nodes_.size());
	const auto find = [&](size_t node) {
		while (leader[node] != node)
			node = leader[node] = leader[leader[node]];
		return node;
	};

	std::iota(leader.begin(), leader.end(), 0);
	for (const auto &[name, uses] : uses_)
		for (const size_t reader : uses.readers)
			if (uses.maker && computes(*uses.maker) && computes(reader) &&
			    plan_[reader].group == plan_[*uses.maker].group)
				leader[find(reader)] = find(*uses.maker);
	for (size_t i = 0; i < leader.size(); i++)
		leader[i] = find(i);
	return leader;
}

void Planner::assignStages()
{
	std::vector<uint32_t> stages(nodes_.size());

	for (size_t i = 0; i < nodes_.size(); i++) {
		for (const std::string &name : nodes_[i].inputs)
			if (uses_.contains(name) && uses_.at(name).maker) {
				const size_t maker = *uses_.at(name).maker;
				const bool comesOff = computes(maker) && !computes(i) &&
						      !(plan_[i].folded && plan_[i].group);

				stages[i] = std::max(stages[i], stages[maker] + comesOff);
			}
		if (plan_[i].group)
			plan_[i].group = stages[i];
	}
}

/// A model has no outputs of shapes, so a folded node joins a group only if all its readers did.
void Planner::placeFolded()
{
	for (size_t i = nodes_.size(); i--;) {
		if (!plan_[i].group || !plan_[i].folded)
			continue;

		std::set<std::optional<uint32_t>> groups;
		for (const std::string &name : nodes_[i].outputs) {
			if (name.empty())
				continue;
			if (uses_.at(name).output)
				groups.emplace();
			for (const size_t reader : uses_.at(name).readers)
				groups.insert(plan_[reader].group);
		}
		if (groups.size() == 1 && *groups.begin())
			plan_[i].group = *groups.begin();
		else
			drop(i, "it follows from shapes and constants, and no one group needs it");
	}
}

void Planner::dropUnfitEdges()
{
	for (const Edge &edge : edges())
		if (!fitsAPort(edge.value))
			drop(edge.node,
			     fmt::format("'{}' would have to go {} the engine as {} with {} axes",
					 printable(edge.value.name), edge.out ? "out of" : "into",
					 toString(edge.value.type), edge.value.dims.size()));
}

void Planner::dropSmall(uint64_t leastMultiplyAdds)
{
	const std::vector<size_t> island = islands();
	std::vector<uint64_t> work(nodes_.size());
	std::vector<uint64_t> needed(nodes_.size(), leastMultiplyAdds);
	std::vector<bool> used(nodes_.size());
	std::set<std::pair<size_t, std::string>> copied;

	for (size_t i = 0; i < nodes_.size(); i++)
		work[island[i]] += plan_[i].multiplyAdds;
	for (const Edge &edge : edges()) {
		const size_t its = island[edge.node];

		used[its] = used[its] || edge.out;
		if (leastMultiplyAdds && isFixed(edge.value) &&
		    copied.emplace(its, edge.value.name).second)
			needed[its] += costOfACopy * elementsOf(edge.value.dims);
	}
	for (size_t i = 0; i < nodes_.size(); i++)
		if (computes(i) && !used[island[i]])
			drop(i, "nothing reads its results");
		else if (computes(i) && work[island[i]] < needed[island[i]])
			drop(i, fmt::format("the CPU is faster: with its neighbours it has {} "
					    "multiply-adds, and {} would repay a job",
					    work[island[i]], needed[island[i]]));
}

void Planner::dropRefusedApart()
{
	std::vector<bool> withheld(nodes_.size());
	std::set<std::string> outputs;

	for (size_t i = 0; i < nodes_.size(); i++)
		withheld[i] = !plan_[i].group && !plan_[i].folded;
	for (const Edge &edge : edges())
		if (edge.out)
			outputs.insert(edge.value.name);
	if (outputs.empty() ||
	    std::ranges::all_of(plan_, [](const Place &place) { return place.group == 0; }))
		return;

	const std::vector<Verdict> verdicts = trial_.retry(withheld, outputs);
	for (size_t i = 0; i < nodes_.size(); i++)
		if (!verdicts[i].refusal.empty())
			drop(i, verdicts[i].refusal);
}

Plan Planner::run(uint64_t leastMultiplyAdds)
{
	do {
		changed_ = false;
		assignStages();
		placeFolded();
		if (!changed_)
			dropUnfitEdges();
		if (!changed_)
			dropSmall(leastMultiplyAdds);
		if (!changed_)
			dropRefusedApart();
	} while (changed_);
	return plan_;
}

/// Each place begins with its reason.
enum PlanField : uint32_t {
	Reason = 1,
	GroupIndex,
	Folded,
	MultiplyAdds
};

} // namespace

Plan makePlan(const Offer &offer, Generation target, uint64_t leastMultiplyAdds)
{
	return Planner(offer, target).run(leastMultiplyAdds);
}

std::string encodePlan(const Plan &plan)
{
	std::string bytes;
	protozero::pbf_writer writer(bytes);

	for (const Place &place : plan) {
		writer.add_string(Reason, place.reason);
		writer.add_bool(Folded, place.folded);
		writer.add_uint64(MultiplyAdds, place.multiplyAdds);
		if (place.group)
			writer.add_uint32(GroupIndex, *place.group);
	}
	return bytes;
}

Plan decodePlan(const std::string &bytes)
{
	Plan plan;

	for (protozero::pbf_reader reader(bytes); reader.next();)
		if (reader.tag() == Reason)
			plan.push_back({ {}, reader.get_string() });
		else if (reader.tag() == Folded)
			plan.back().folded = reader.get_bool();
		else if (reader.tag() == MultiplyAdds)
			plan.back().multiplyAdds = reader.get_uint64();
		else
			plan.back().group = reader.get_uint32();
	return plan;
}

} // namespace ane::ort
