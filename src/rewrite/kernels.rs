//! The kernels of a file, as a GPU's driver takes them.

use codegen::gpu::{self, Language, Mapping};
use frontend_c::Preprocessed;
use machine::Target;
use pipeline::{self, Region};
use report::error::{Error, Result};
use toolchain::compile_cuda;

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
