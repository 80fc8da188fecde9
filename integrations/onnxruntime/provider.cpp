// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "provider.h"

#include "context.h"

#include <algorithm>

namespace ane::ort
{

namespace
{

/// Raise this when makePlan() would give another plan for the same verdicts.
constexpr uint64_t planVersion = 1;

struct Kernel : OrtNodeComputeInfo {
	Kernel(const Session &session, Claim claim, const OrtNode *fused)
		: OrtNodeComputeInfo{}, group(session, std::move(claim), fused)
	{
		ort_version_supported = apiVersion;
		CreateState = [](OrtNodeComputeInfo *, OrtNodeComputeContext *,
				 void **state) -> OrtStatus * {
			*state = nullptr;
			return nullptr;
		};
		Compute = [](OrtNodeComputeInfo *self, void *, OrtKernelContext *context) {
			return guarded(
				[&] { static_cast<Kernel *>(self)->group.compute(context); });
		};
		ReleaseState = [](OrtNodeComputeInfo *, void *) {};
	}

	Group group;
};

template <typename Value>
std::span<const std::byte> bytesOf(const Value &value)
{
	return std::as_bytes(std::span(&value, 1));
}

std::set<uint32_t> groupsOf(const Plan &plan)
{
	std::set<uint32_t> groups;

	for (const Place &place : plan)
		if (place.group)
			groups.insert(*place.group);
	return groups;
}

/// Compiles what has fixed sizes, since a failure is only harmless before the nodes are claimed.
void compileFixed(const Session &session, const Offer &offer, const Cache::Key &offered, Plan &plan,
		  std::map<uint32_t, Piece> &pieces)
{
	for (const uint32_t group : groupsOf(plan)) {
		if (pieces.contains(group))
			continue;

		Piece piece = cut(offer, plan, group);
		try {
			if (const auto inputs = declaredInputs(piece)) {
				// The offer's key has the weights, which are not read twice.
				Graph outline = piece.graph;

				outline.constants.clear();
				piece.model = session.compile(
					specialise(piece, *inputs),
					session.cache.key({ bytesOf(offered),
							    bytesOf(session.cache.key(outline)) }));
			}
			pieces[group] = std::move(piece);
		} catch (const Error &error) {
			for (Place &place : plan)
				if (place.group == group) {
					place.group.reset();
					place.reason =
						std::string("its group can't be compiled: ") +
						error.what();
				}
		}
	}
}

} // namespace

Provider::Provider(Settings settings, const OrtLogger *logger)
	: OrtEp{}, session_(std::move(settings), logger), report_(session_)
{
	ort_version_supported = apiVersion;
	GetName = [](const OrtEp *) -> const char * { return providerName; };
	GetCapability = [](OrtEp *self, const OrtGraph *graph, OrtEpGraphSupportInfo *support) {
		return guarded([&] { static_cast<Provider *>(self)->claim(graph, support); });
	};
	Compile = [](OrtEp *self, const OrtGraph **, const OrtNode **fused, size_t count,
		     OrtNodeComputeInfo **kernels, OrtNode **contexts) {
		return guarded([&] {
			size_t done = 0;

			try {
				for (; done < count; done++)
					kernels[done] = static_cast<Provider *>(self)->compile(
						fused[done], contexts ? &contexts[done] : nullptr);
			} catch (...) {
				self->ReleaseNodeComputeInfos(self, kernels, done);
				std::fill_n(kernels, done, nullptr);
				throw;
			}
		});
	};
	ReleaseNodeComputeInfos = [](OrtEp *, OrtNodeComputeInfo **kernels, size_t count) {
		for (OrtNodeComputeInfo *kernel : std::span(kernels, count))
			delete static_cast<Kernel *>(kernel);
	};
}

Plan Provider::plan(const Offer &offer, std::map<uint32_t, Piece> &pieces) const
{
	const Cache &cache = session_.cache;
	const uint64_t least = session_.settings.minMultiplyAdds;
	// The plan also depends on what ONNX Runtime has inferred.
	Graph whole = offer.graph;

	for (const auto &[name, value] : offer.values)
		whole.outputs.push_back(value);

	const Cache::Key offered = cache.key(whole);
	Plan plan = decodePlan(
		cache.note(cache.key({ bytesOf(offered), bytesOf(least), bytesOf(planVersion) }),
			   { .target = session_.target }, [&] {
				   Plan made = makePlan(offer, session_.target, least);

				   compileFixed(session_, offer, offered, made, pieces);
				   return encodePlan(made);
			   }));
	compileFixed(session_, offer, offered, plan, pieces);
	return plan;
}

// ONNX Runtime only logs an error from here, and goes on without the provider.
void Provider::claim(const OrtGraph *graph, OrtEpGraphSupportInfo *support)
{
	if (!isFinal(graph))
		return;
	if (oneOfferOnly && (compiled_ || get<const OrtNode *>(Graph_GetParentNode, graph)))
		return;

	Offer offer = readOffer(graph);
	std::map<size_t, std::string> saved;
	std::map<uint32_t, Piece> pieces;

	pending_.clear();
	for (size_t i = 0; i < offer.nodes.size(); i++)
		if (std::optional<std::string> context = takeContext(offer.graph.nodes[i]))
			saved[i] = std::move(*context);

	Plan places = plan(offer, pieces);
	for (auto &[group, piece] : pieces) {
		Claim claim = { {}, namesOf(piece.graph.inputs), namesOf(piece.graph.outputs) };
		std::optional<std::string> context;
		std::vector<const OrtNode *> nodes;

		if (session_.settings.savingContext) {
			context = encodeContext(piece);
		} else {
			for (auto &[name, constant] : piece.graph.constants)
				constant = {};
			claim.piece = std::move(piece);
			claim.borrowsWeights = true;
		}
		for (size_t i = 0; i < places.size(); i++)
			if (places[i].group == group)
				nodes.push_back(offer.nodes[i]);
		fuse({ std::move(claim), std::move(context), offer.graph.name }, nodes, support);
	}

	// No stage is as high as the number of nodes.
	uint32_t group = places.size();
	for (auto &[i, context] : saved) {
		const Graph::Node &node = offer.graph.nodes[i];

		places[i] = { group++, {} };
		fuse({ { {}, node.inputs, node.outputs }, std::move(context), offer.graph.name },
		     { offer.nodes[i] }, support);
	}
	report_.add(offer.graph, places);
}

void Provider::fuse(Pending pending, const std::vector<const OrtNode *> &nodes,
		    OrtEpGraphSupportInfo *support)
{
	const OrtNodeFusionOptions options = { apiVersion, !pending.claim.borrowsWeights };

	EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(), nodes.size(), &options);
	pending_.push_back(std::move(pending));
}

OrtNodeComputeInfo *Provider::compile(const OrtNode *fused, OrtNode **contextNode)
{
	const std::vector<std::string> outputs = outputsOf(fused);
	const auto found = std::ranges::find_if(pending_, [&](const Pending &pending) {
		return std::ranges::find_first_of(outputs, pending.claim.outputs) != outputs.end();
	});

	if (found == pending_.end())
		throw Error(EINVAL, "asked to compile nodes that were not claimed");

	Pending pending = std::move(*found);
	pending_.erase(found);
	compiled_ = true;
	if (pending.context)
		pending.claim.piece =
			decodeContext(*pending.context, session_.target, pending.source);
	if (pending.context && contextNode && session_.settings.savingContext)
		*contextNode =
			makeContextNode(get<const char *>(Node_GetName, fused), *pending.context,
					pending.claim.inputs, pending.claim.outputs);
	return new Kernel(session_, std::move(pending.claim), fused);
}

} // namespace ane::ort
