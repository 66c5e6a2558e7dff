//! What a user can ask of the optimizer.

use std::ffi::OsString;
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

/// How to optimize a file. Start from [`Options::default`] and set what differs.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// The host compiler's command, which preprocesses the file: `$CC`, or else `cc`.
    pub compiler: String,
    /// The flags that the file is compiled with. They settle its macros and the width of the vectors.
    pub flags: Vec<OsString>,
    /// What to generate code for.
    pub target: Target,
    /// Whether loops may run on threads.
    pub threads: bool,
    /// Whether floating-point reductions may be reordered.
    pub reassociate: bool,
    /// The threads of a GPU's block, if not the mapping is to choose them.
    pub block: Option<Block>,
    /// Whether a GPU's mathematical library may stand in for the host's, though it rounds otherwise.
    pub device_math: bool,
    /// The only function to work on.
    pub function: Option<String>,
    /// A stage after which to record the IR.
    pub dump: Option<Stage>,
    /// Where to find the steps that `loopwright tune` saved.
    pub tuning: Tuning,
    /// Steps for some nests, in place of the planner's and of their own pragmas.
    pub schedules: Vec<Schedule>,
}

impl Default for Options {
    fn default() -> Self {
        let compiler = std::env::var("CC").ok().filter(|command| !command.trim().is_empty());
        Self {
            compiler: compiler.unwrap_or_else(|| "cc".into()),
            flags: vec![],
            target: Target::Cpu,
            threads: true,
            reassociate: false,
            block: None,
            device_math: false,
            function: None,
            dump: None,
            tuning: Tuning::Off,
            schedules: vec![],
        }
    }
}

/// What to generate code for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Target {
    /// C with vectors and threads.
    #[default]
    Cpu,
    /// C that runs heavy nests on an NVIDIA GPU, and the others as `cpu` does.
    Cuda,
    /// The same on any OpenCL device.
    Opencl,
    /// The kernels alone, in PTX.
    Ptx,
    /// Assembly for the VMIPS vector machine, which `sim` runs.
    Vmips,
}

impl Target {
    /// Whether the host compiler can build a program from its code.
    pub(crate) fn is_built_by_host(self) -> bool {
        !matches!(self, Self::Ptx | Self::Vmips)
    }

    pub(crate) fn is_gpu(self) -> bool {
        matches!(self, Self::Cuda | Self::Opencl | Self::Ptx)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        clap::ValueEnum::to_possible_value(self).iter().try_for_each(|value| f.write_str(value.get_name()))
    }
}

/// The threads of a GPU's block. It is read from their number, or from those along each axis, as `32x8`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block([i64; 3]);

impl Block {
    /// What CUDA allows.
    const MOST_THREADS: i64 = 1024;
    const DEEPEST: i64 = 64;

    pub(crate) fn threads(self) -> i64 {
        self.0.iter().product()
    }

    /// For a grid of so many loops. None if the shape is left to the mapping.
    pub(crate) fn shape(self, loops: usize) -> Option<[i64; 3]> {
        let [x, y, z] = self.0;
        (y * z > 1 && loops > 1).then_some(if loops == 2 { [x, y * z, 1] } else { self.0 })
    }
}

impl FromStr for Block {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let sizes: Option<Vec<u16>> = text.split(['x', 'X']).map(|it| it.trim().parse().ok()).collect();
        let sizes =
            sizes.filter(|it| it.len() <= 3).ok_or("expected a number of threads, or a shape like `32x8`")?;
        let block = Self(std::array::from_fn(|axis| sizes.get(axis).map_or(1, |&it| it.into())));
        let fits = (1..=Self::MOST_THREADS).contains(&block.threads()) && block.0[2] <= Self::DEEPEST;
        fits.then_some(block).ok_or("a block has 1 to 1024 threads, and at most 64 along its third axis")
    }
}

/// Steps for the nest that begins at a line. It is read from `LINE: STEP…` or `FILE:LINE: STEP…`.
///
/// ```
/// let schedule: loopwright::Schedule = "14: tile(i:32, j:32) parallel(i.block)".parse().unwrap();
/// assert_eq!(schedule.line, 14);
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schedule {
    /// The end of the file's path. Without one, any file that is compiled is meant.
    pub file: Option<PathBuf>,
    /// The line of the nest's outermost loop.
    pub line: u32,
    /// As `#pragma loopwright` would give them.
    pub steps: String,
}

impl Schedule {
    /// Whether it is about the file that the preprocessor calls `name`.
    pub(crate) fn is_for(&self, name: &str, is_header: bool) -> bool {
        let plain = |path: &Path| PathBuf::from_iter(path.components().filter(|it| *it != Component::CurDir));
        self.file.as_deref().map_or(!is_header, |file| {
            let (wanted, own) = (plain(file), plain(Path::new(name)));
            own.ends_with(&wanted) || wanted.ends_with(&own)
        })
    }
}

impl FromStr for Schedule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let ending_at = |(colon, _): (usize, &str)| {
            let (file, line) = text[..colon].rsplit_once(':').unwrap_or(("", &text[..colon]));
            let file = Some(file.trim()).filter(|file| !file.is_empty()).map(PathBuf::from);
            Some(Self { file, line: line.trim().parse().ok()?, steps: text[colon + 1..].trim().into() })
        };
        text.match_indices(':').find_map(ending_at).ok_or("expected `LINE: STEP...` or `FILE:LINE: STEP...`")
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.iter().try_for_each(|file| write!(f, "{}:", file.display()))?;
        write!(f, "{}: {}", self.line, self.steps)
    }
}

/// Which tuning file to use.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tuning {
    /// None: the planner chooses all steps.
    Off,
    /// The `loopwright.tune` beside the source file, or else in the nearest folder above it.
    Nearest,
    /// This one.
    File(PathBuf),
}

/// A stage of the optimizer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Stage {
    /// The nest as it was written.
    Frontend,
    /// The canonical nest, and what it assumes.
    Normalize,
    /// The dependences between its references.
    Dependence,
    /// The chosen steps.
    Plan,
    /// The schedule that they give.
    Transform,
    /// The generated loops.
    Lower,
}
