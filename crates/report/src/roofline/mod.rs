//! A machine's roofs, and the nests under them. It gives `roofline`'s JSON.

mod chart;
pub(crate) mod text;

use std::collections::BTreeMap;

use itertools::Itertools;
use machine::roofline::{Bounds, Counts, Limit, Roofs};
use serde_json::{Value, json};

use super::profile::{Profile, Timing};

pub struct Roofline {
    pub roofs: Roofs,
    pub nests: Vec<Entry>,
    /// If one was asked for: it, or why there is none.
    pub profile: Option<Result<Profile, String>>,
}

/// One nest.
pub struct Entry {
    pub file: String,
    pub line: u32,
    pub function: String,
    pub sizes: BTreeMap<String, i64>,
    /// Of one run at those sizes, or why there are none.
    pub counts: Result<Counts, String>,
    pub timing: Option<Timing>,
}

impl Roofline {
    pub fn to_json(&self) -> Value {
        let (roofs, mut machine) = (&self.roofs, json!(self.roofs));
        machine["peak_gflops"] = json!(roofs.double.simd.all_threads);
        machine["bandwidth_gbs"] = json!(roofs.memory.all_threads);
        machine["ridge"] = json!(roofs.ridge());
        json!({
            "version": 1,
            "machine": machine,
            "nests": self.nests.iter().map(|nest| nest.to_json(roofs)).collect_vec(),
            "profile": self.profile.as_ref().map(|profile| match profile {
                Ok(profile) => json!(profile),
                Err(why) => json!({"failure": why}),
            }),
        })
    }

    /// What the user must not miss about the profile.
    pub fn warning(&self) -> Option<String> {
        match self.profile.as_ref()? {
            Err(why) => Some(format!("there is no profile: {why}")),
            Ok(Profile { difference: Some(place), .. }) => {
                Some(format!("the two programs differ in {place}"))
            }
            Ok(Profile { complaint, .. }) => complaint.clone(),
        }
    }

    /// The places of the nests: the one in which the original spent the most time first, and else in source order.
    pub(super) fn ranking(&self) -> Vec<usize> {
        let seconds = |nth: &usize| self.nests[*nth].ran().map_or(-1.0, |timing| timing.seconds[0]);
        (0..self.nests.len()).sorted_by(|a, b| seconds(b).total_cmp(&seconds(a))).collect()
    }

    /// Of the original program's time. Nests on several threads can add up to more than that.
    pub(super) fn share(&self, timing: &Timing) -> f64 {
        let in_nests: f64 = self.nests.iter().filter_map(Entry::ran).map(|timing| timing.seconds[0]).sum();
        timing.seconds[0]
            / self.profile.iter().flatten().map(|profile| profile.seconds[0]).fold(in_nests, f64::max)
    }
}

impl Entry {
    /// "a.c:4".
    pub(super) fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    pub(super) fn ran(&self) -> Option<&Timing> {
        self.timing.as_ref().filter(|timing| timing.runs > 0)
    }

    pub(super) fn limit<'a>(&self, roofs: &'a Roofs) -> Option<Limit<'a>> {
        roofs.limit(self.counts.as_ref().ok()?)
    }

    /// The higher one that holds when its data is still in a cache, with that cache's name.
    pub(super) fn warm_limit<'a>(&self, roofs: &'a Roofs) -> Option<(&'a str, f64)> {
        roofs.warm_limit(self.counts.as_ref().ok()?).map(|(cache, limit)| (&*cache.name, limit.gflops))
    }

    pub(super) fn intensity(&self) -> Option<f64> {
        self.counts.as_ref().ok()?.intensity()
    }

    /// Before and after.
    pub(super) fn gflops(&self) -> Option<[f64; 2]> {
        let flops = self.counts.as_ref().ok()?.flops.exact()? as f64;
        let rates = self.ran()?.seconds_a_run?.map(|seconds| flops / seconds / 1e9);
        Some(rates).filter(|rates| rates.iter().all(|rate| rate.is_normal()))
    }

    /// Why a count is missing, or is not one number.
    pub(super) fn doubt(&self) -> Option<String> {
        self.counts
            .as_ref()
            .map_or_else(|why| Some(why.clone()), |counts| counts.doubt.map(|doubt| doubt.to_string()))
    }

    fn to_json(&self, roofs: &Roofs) -> Value {
        let (counts, limit) = (self.counts.as_ref().ok(), self.limit(roofs));
        // JSON's readers keep no more than 64 bits.
        let number = |count: u128| u64::try_from(count).map_or(json!(count as f64), Value::from);
        let exact = |bounds: Bounds| bounds.exact().map(number);
        let range = |bounds: Bounds| json!([number(bounds.least), bounds.most.map(number)]);
        let is_idle = counts.is_some_and(|counts| counts.flops.most == Some(0));
        json!({
            "file": self.file,
            "line": self.line,
            "function": self.function,
            "sizes": self.sizes,
            "flops": counts.and_then(|counts| exact(counts.flops)),
            "bytes": counts.and_then(|counts| exact(counts.bytes)),
            "flops_range": counts.map(|counts| range(counts.flops)),
            "bytes_range": counts.map(|counts| range(counts.bytes)),
            "reason": self.doubt(),
            "precision": counts.filter(|_| !is_idle).map(|counts| if counts.is_single { "float" } else { "double" }),
            "intensity": self.intensity(),
            "attainable_gflops": limit.map(|limit| limit.gflops).or(is_idle.then_some(0.0)),
            "roof": limit.map(|limit| limit.roof),
            "in_cache": self.warm_limit(roofs).map(|(cache, gflops)| json!({"cache": cache, "attainable_gflops": gflops})),
            "achieved_gflops": self.gflops(),
            "timing": self.timing,
        })
    }
}
