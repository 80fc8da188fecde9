/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ane

#if !defined(ANE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define ANE_TRACE_H

#include <linux/tracepoint.h>

#ifndef TRACE_HEADER_MULTI_READ
void ane_trace_reg_read(u32 reg, u32 value);
void ane_trace_reg_write(u32 reg, u32 value);
#endif

TRACE_EVENT(ane_job_submit,
	    TP_PROTO(u64 job, u64 client, u32 tasks, bool queued),
	    TP_ARGS(job, client, tasks, queued),
	    TP_STRUCT__entry(__field(u64, job)
			     __field(u64, client)
			     __field(u32, tasks)
			     __field(bool, queued)),
	    TP_fast_assign(__entry->job = job;
			   __entry->client = client;
			   __entry->tasks = tasks;
			   __entry->queued = queued;),
	    TP_printk("job=%llu client=%llu tasks=%u queued=%d",
		      __entry->job, __entry->client, __entry->tasks, __entry->queued)
);

TRACE_EVENT(ane_job_start,
	    TP_PROTO(u64 job, u64 client),
	    TP_ARGS(job, client),
	    TP_STRUCT__entry(__field(u64, job)
			     __field(u64, client)),
	    TP_fast_assign(__entry->job = job;
			   __entry->client = client;),
	    TP_printk("job=%llu client=%llu", __entry->job, __entry->client)
);

TRACE_EVENT(ane_job_end,
	    TP_PROTO(u64 job, u64 client, int result, u64 elapsed_ns, u32 polls),
	    TP_ARGS(job, client, result, elapsed_ns, polls),
	    TP_STRUCT__entry(__field(u64, job)
			     __field(u64, client)
			     __field(u64, elapsed_ns)
			     __field(int, result)
			     __field(u32, polls)),
	    TP_fast_assign(__entry->job = job;
			   __entry->client = client;
			   __entry->elapsed_ns = elapsed_ns;
			   __entry->result = result;
			   __entry->polls = polls;),
	    TP_printk("job=%llu client=%llu result=%d elapsed_ns=%llu polls=%u",
		      __entry->job, __entry->client, __entry->result,
		      __entry->elapsed_ns, __entry->polls)
);

TRACE_EVENT(ane_recovery,
	    TP_PROTO(int result),
	    TP_ARGS(result),
	    TP_STRUCT__entry(__field(int, result)),
	    TP_fast_assign(__entry->result = result;),
	    TP_printk("result=%d", __entry->result)
);

DECLARE_EVENT_CLASS(ane_reg,
		    TP_PROTO(u32 offset, u32 value),
		    TP_ARGS(offset, value),
		    TP_STRUCT__entry(__field(u32, offset)
				     __field(u32, value)),
		    TP_fast_assign(__entry->offset = offset;
				   __entry->value = value;),
		    TP_printk("offset=0x%x value=0x%08x", __entry->offset, __entry->value)
);

DEFINE_EVENT(ane_reg, ane_reg_read,
	     TP_PROTO(u32 offset, u32 value),
	     TP_ARGS(offset, value)
);

DEFINE_EVENT(ane_reg, ane_reg_write,
	     TP_PROTO(u32 offset, u32 value),
	     TP_ARGS(offset, value)
);

/* The window is named as in the device tree's reg-names. */
DECLARE_EVENT_CLASS(ane_power,
		    TP_PROTO(const char *window, u32 offset, u32 value),
		    TP_ARGS(window, offset, value),
		    TP_STRUCT__entry(__string(window, window)
				     __field(u32, offset)
				     __field(u32, value)),
		    TP_fast_assign(__assign_str(window);
				   __entry->offset = offset;
				   __entry->value = value;),
		    TP_printk("offset=0x%x value=0x%08x window=%s",
			      __entry->offset, __entry->value, __get_str(window))
);

DEFINE_EVENT(ane_power, ane_power_read,
	     TP_PROTO(const char *window, u32 offset, u32 value),
	     TP_ARGS(window, offset, value)
);

DEFINE_EVENT(ane_power, ane_power_write,
	     TP_PROTO(const char *window, u32 offset, u32 value),
	     TP_ARGS(window, offset, value)
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE ane_trace
#include <trace/define_trace.h>
