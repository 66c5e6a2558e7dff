//! The roofs and the nests as tables.

use itertools::Itertools;
use machine::roofline::{Bounds, Rate, Roofs};

use super::{Entry, Roofline};
use crate::figures::{amount, capacity, duration, figure};
use crate::layout::{columns, counted};
use crate::profile::Timing;

impl Roofline {
    pub fn to_text(&self) -> String {
        let nests = self.ranking().into_iter().map(|nth| self.describe(&self.nests[nth]));
        let whole = self.profile.iter().flatten().map(|profile| {
            let ([before, after], same) = (profile.seconds, profile.difference.is_none());
            let output = if same { "the same output" } else { "DIFFERENT output" };
            let (speedup, [before, after]) = (before / after, profile.seconds.map(duration));
            format!("the program: {before} before, {after} after, {speedup:.2}x, {output}\n")
        });
        [machine(&self.roofs)].into_iter().chain(whole).chain(nests).join("\n")
    }

    fn describe(&self, nest: &Entry) -> String {
        let time = nest.timing.iter().map(|timing| match timing.runs {
            0 => ("time", "it never ran".into()),
            _ => ("time", format!("{:.0}%, {}", 100.0 * self.share(timing), times(timing))),
        });
        let rows =
            time.chain(nest.facts(&self.roofs)).map(|(heading, text)| [heading.into(), text]).collect_vec();
        format!("{} in {}\n{}", nest.place(), nest.function, columns(&rows, "  "))
    }
}

impl Entry {
    /// All that is known of it but its time, under headings.
    pub(crate) fn facts(&self, roofs: &Roofs) -> Vec<(&'static str, String)> {
        let varies = self.ran().is_some_and(|timing| timing.sizes_vary).then(|| "among others".into());
        let sizes =
            self.sizes.iter().map(|(name, value)| format!("{name} = {value}")).chain(varies).join(", ");
        let mut facts = Vec::from_iter(Some(("sizes", sizes)).filter(|fact| !fact.1.is_empty()));
        if let Ok(counts) = &self.counts {
            let intensity = self.intensity().map(|ratio| format!("{} FLOP a byte", figure(ratio)));
            let work = [format!("{} FLOPs", range(counts.flops)), format!("{} bytes", range(counts.bytes))];
            facts.push(("work", work.into_iter().chain(intensity).join(", ")));
        }
        facts.extend(
            self.doubt().map(|why| (if self.counts.is_ok() { "inexact" } else { "not counted" }, why)),
        );
        facts.extend(self.limit(roofs).map(|limit| {
            let in_cache = |(cache, warm)| format!("; {} while its data is in {cache}", figure(warm));
            let warm = self.warm_limit(roofs).map(in_cache).unwrap_or_default();
            let most = if self.doubt().is_some() { "at most " } else { "" };
            ("attainable", format!("{most}{} GFLOP/s, bound by {}{warm}", figure(limit.gflops), limit.roof))
        }));
        let achieved =
            |[before, after]: [f64; 2]| format!("{} GFLOP/s before, {} after", figure(before), figure(after));
        facts.extend(self.gflops().map(|rates| ("achieved", achieved(rates))));
        facts.extend(self.ran().into_iter().flat_map(Timing::verdicts).map(|verdict| ("guard", verdict)));
        facts
    }
}

fn times(timing: &Timing) -> String {
    let ([before, after], about) =
        (timing.seconds.map(duration), if timing.is_estimate { "about " } else { "" });
    let speedup = timing.speedup().map_or(String::new(), |ratio| format!(", {ratio:.2}x"));
    format!("{about}{before} before, {after} after{speedup}, in {about}{}", counted(timing.runs, "run"))
}

fn range(bounds: Bounds) -> String {
    match (amount(bounds.least as f64), bounds.most) {
        (least, None) => format!("at least {least}"),
        (least, Some(most)) if most == bounds.least => least,
        (least, Some(most)) => format!("{least} to {}", amount(most as f64)),
    }
}

fn machine(roofs: &Roofs) -> String {
    let ridge = format!("memory binds below {} FLOP a byte\n", figure(roofs.ridge()));
    format!("{}\n{}  {ridge}", title(roofs), columns(&table(roofs), "  "))
}

pub(crate) fn title(roofs: &Roofs) -> String {
    [roofs.name.clone()].into_iter().chain(roofs.threads.map(|count| counted(count, "thread"))).join(", ")
}

/// A row of headings, then one for each roof.
pub(crate) fn table(roofs: &Roofs) -> Vec<Vec<String>> {
    let is_measured = roofs.threads.is_some();
    let row = |name: String, scalar: Option<f64>, rate: Rate, unit: &str| {
        let lesser = [scalar, rate.one_thread].map(|gflops| gflops.map(figure).unwrap_or_default());
        let whole = format!("{} {unit}", figure(rate.all_threads));
        itertools::chain!([name], lesser.into_iter().filter(|_| is_measured), [whole]).collect_vec()
    };
    let headings =
        if is_measured { &["roof", "scalar", "one thread", "all threads"][..] } else { &["roof", "rate"] };
    let peaks = [("double", roofs.double), ("float", roofs.float)];
    let peaks = peaks.map(|(name, peak)| row(name.into(), peak.scalar, peak.simd, "GFLOP/s"));
    let caches = roofs.caches.iter().map(|cache| {
        row(format!("{}, {}", cache.name, capacity(cache.bytes)), None, cache.bandwidth, "GB/s")
    });
    let memory = row("memory".into(), None, roofs.memory, "GB/s");
    itertools::chain!([headings.iter().map(|&heading| heading.into()).collect()], peaks, caches, [memory])
        .collect()
}
