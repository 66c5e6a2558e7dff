//! What Linux says of this machine's processor.

use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// Roofs that were measured are valid for as long as this stays the same.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Host {
    pub processor: String,
    pub threads: usize,
    /// The data caches, nearest first. A container may show none.
    pub caches: Vec<HostCache>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct HostCache {
    pub level: u64,
    /// Of one copy.
    pub bytes: u64,
    pub copies: u64,
}

impl Host {
    pub fn this() -> Self {
        let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let folders =
            Path::new("/sys/devices/system/cpu/cpu0/cache").read_dir().into_iter().flatten().flatten();
        let caches = folders.filter_map(|folder| HostCache::read(&folder.path(), threads as u64));
        Self {
            processor: model.map_or("this machine", |(_, name)| name.trim()).into(),
            threads,
            caches: caches.sorted_by_key(|cache| cache.level).collect(),
        }
    }
}

impl HostCache {
    fn read(folder: &Path, threads: u64) -> Option<Self> {
        let field = |name| Some(std::fs::read_to_string(folder.join(name)).ok()?.trim().to_owned());
        field("type").filter(|kind| kind != "Instruction")?;
        let mask = field("shared_cpu_map")?;
        let sharers: u32 = mask.chars().filter_map(|digit| digit.to_digit(16)).map(u32::count_ones).sum();
        Some(Self {
            level: field("level")?.parse().ok()?,
            bytes: field("size")?.strip_suffix('K')?.parse::<u64>().ok().filter(|&size| size > 0)? << 10,
            copies: threads.div_ceil(sharers.max(1).into()),
        })
    }
}
