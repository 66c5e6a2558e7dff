//! The roofline model: a nest runs no faster than the peak, nor than the bandwidth times its intensity.

use serde::{Deserialize, Serialize};

/// A machine's limits. Peaks are in GFLOP/s, and bandwidths in GB/s.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Roofs {
    pub name: String,
    /// How many the rates are for, if they were measured.
    pub threads: Option<usize>,
    pub double: Peak,
    pub float: Peak,
    /// The nearest first.
    pub caches: Vec<Cache>,
    pub memory: Rate,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Peak {
    /// Of one thread.
    pub scalar: Option<f64>,
    pub simd: Rate,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cache {
    pub name: String,
    /// Of all its copies together.
    pub bytes: u64,
    pub bandwidth: Rate,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    pub one_thread: Option<f64>,
    pub all_threads: f64,
}

/// The work of one run of a nest.
#[derive(Debug, Clone, PartialEq)]
pub struct Counts {
    pub flops: Bounds,
    /// Each distinct element that is read counts once, and so does each that is written.
    pub bytes: Bounds,
    /// The bytes that it is sure to touch.
    pub footprint: u128,
    /// Whether it computes in `float`.
    pub is_single: bool,
    pub doubt: Option<Doubt>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bounds {
    pub least: u128,
    pub most: Option<u128>,
}

/// How data enters a count, the weightiest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Doubt {
    #[error("how far a loop runs depends on data")]
    Bounds,
    #[error("which elements a subscript reaches depends on data")]
    Subscript,
    #[error("which way a branch goes depends on data")]
    Branch,
}

/// The lowest roof over a nest.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Limit<'a> {
    pub gflops: f64,
    /// `compute`, `memory` or the name of a cache.
    pub roof: &'a str,
}

impl Roofs {
    pub fn stated(name: &str, [double, float]: [f64; 2], bandwidth: f64) -> Self {
        let [double, float] = [double, float].map(|gflops| Peak { scalar: None, simd: Rate::whole(gflops) });
        Self {
            name: name.into(),
            threads: None,
            double,
            float,
            caches: vec![],
            memory: Rate::whole(bandwidth),
        }
    }

    pub fn on_one_thread(mut self) -> Self {
        let caches = self.caches.iter_mut().map(|cache| &mut cache.bandwidth);
        for rate in caches.chain([&mut self.double.simd, &mut self.float.simd, &mut self.memory]) {
            rate.all_threads = rate.one_thread.unwrap_or(rate.all_threads);
        }
        Self { threads: self.threads.map(|_| 1), ..self }
    }

    /// The intensity from which the peak in `double` binds, and not memory.
    pub fn ridge(&self) -> f64 {
        self.double.simd.all_threads / self.memory.all_threads
    }

    pub fn peak(&self, is_single: bool) -> Peak {
        if is_single { self.float } else { self.double }
    }

    /// The most that a nest can reach when its data comes from memory. None if it has no operations, or no bound.
    pub fn limit(&self, counts: &Counts) -> Option<Limit<'_>> {
        self.under("memory", self.memory, counts)
    }

    /// The nearest cache that can hold its data, and its limit when that does, if this is any higher.
    pub fn warm_limit(&self, counts: &Counts) -> Option<(&Cache, Limit<'_>)> {
        let cache = self.caches.iter().find(|cache| counts.footprint <= cache.bytes.into())?;
        let limit = self.under(&cache.name, cache.bandwidth, counts)?;
        (limit.gflops > self.limit(counts)?.gflops).then_some((cache, limit))
    }

    fn under<'a>(&self, level: &'a str, bandwidth: Rate, counts: &Counts) -> Option<Limit<'a>> {
        let flops = counts.flops.most.filter(|&flops| flops > 0)?;
        let fed = bandwidth.all_threads * flops as f64 / counts.bytes.least as f64;
        let peak = self.peak(counts.is_single).simd.all_threads;
        Some(if fed < peak {
            Limit { gflops: fed, roof: level }
        } else {
            Limit { gflops: peak, roof: "compute" }
        })
    }
}

impl Rate {
    pub fn whole(all_threads: f64) -> Self {
        Self { one_thread: None, all_threads }
    }
}

impl Counts {
    /// FLOPs a byte, if both are exact and there are bytes.
    pub fn intensity(&self) -> Option<f64> {
        Some(self.flops.exact()? as f64 / self.bytes.exact().filter(|&bytes| bytes > 0)? as f64)
    }
}

impl Bounds {
    pub fn exact(self) -> Option<u128> {
        self.most.filter(|&most| most == self.least)
    }
}
