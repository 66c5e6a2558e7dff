//! What the user's command means for a GPU, and the kernels of a file as its driver takes them.

use codegen::gpu::{self, Language, Mapping};
use frontend_c::{Macros, Preprocessed};
use machine::Target;
use machine::occupancy::Limits;
use pipeline::{self, Region};
use report::error::{Error, Result};

use crate::Options;
use crate::toolchain::{CommandLine, compile_cuda, has_nvcc};

/// The error says why the file can have no kernels.
pub fn settings(
    macros: &Macros,
    line: &CommandLine,
    options: &Options,
) -> std::result::Result<gpu::Settings, &'static str> {
    if options.target.is_built_by_host() {
        require_no_obstacle(line)?;
    }
    let fast_math = macros.has("__FAST_MATH__");
    let by_default = macros.has("__clang__") || !macros.has("__STRICT_ANSI__");
    let host_fuses = (macros.has("__FMA__") || macros.has("__ARM_FEATURE_FMA") || fast_math)
        && line.contracts().unwrap_or(by_default);
    Ok(gpu::Settings {
        limits: if options.target == Target::Ptx { Limits::FERMI } else { Limits::CURRENT },
        block: options.block,
        any_math: options.device_math || fast_math,
        has_library: options.target == Target::Opencl || options.target == Target::Cuda && has_nvcc(),
        fast_math,
        math_sets_errno: !macros.has("__NO_MATH_ERRNO__"),
        fuses: host_fuses,
    })
}

/// These concern the program around the kernels.
fn require_no_obstacle(line: &CommandLine) -> std::result::Result<(), &'static str> {
    if line.sanitizes() {
        return Err("a sanitizer cannot watch a device");
    }
    if line.has("-static") || line.has("-static-pie") {
        return Err("a static program cannot load a device's driver");
    }
    Ok(())
}

/// The PTX of the regions that have kernels, for `--target ptx` and for the simulator.
pub fn kernels_alone(
    regions: &[Region],
    source: &Preprocessed,
    settings: &pipeline::Settings,
) -> Result<String> {
    let device =
        settings.device.as_ref().map_err(|why| Error::Refused(format!("there can be no kernels: {why}")))?;
    let placed = |region: &Region| source.line(region.at()).to_string();
    let (mappings, places): (Vec<_>, Vec<_>) =
        regions.iter().filter_map(|it| Some((it.mapping.as_ref()?, placed(it)))).unzip();
    Ok(gpu::ptx(&mappings, &places, device))
}

/// Why each of the other regions has none.
pub fn without_kernels(regions: &[Region], source: &Preprocessed) -> Vec<String> {
    let note = |region: &Region| {
        let line = source.line(region.at());
        format!("{line}: this loop stays on the host: {}", region.why_not())
    };
    regions.iter().filter(|it| it.mapping.is_none()).map(note).collect()
}

pub struct Kernels {
    pub language: Language,
    /// PTX, or OpenCL C.
    pub image: String,
    /// What that PTX stands for.
    pub cuda: Option<String>,
}

impl Kernels {
    /// None if the file has none.
    pub fn build(mappings: &[&Mapping], settings: &pipeline::Settings) -> Result<Option<Self>> {
        let (Ok(device @ gpu::Settings { fuses, .. }), [_, ..]) = (&settings.device, mappings) else {
            return Ok(None);
        };
        let language = if settings.goal.target == Target::Opencl { Language::OpenCl } else { Language::Cuda };
        let source = gpu::source(mappings, language, *fuses);
        if language == Language::OpenCl {
            return Ok(Some(Self { language, image: source, cuda: None }));
        }
        let image =
            if device.has_library { compile_cuda(&source, *fuses)? } else { gpu::ptx(mappings, &[], device) };
        Ok(Some(Self { language, image, cuda: Some(source) }))
    }
}
