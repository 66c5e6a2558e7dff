//! Collects the licences of all that a wheel carries, from the packages that it was built from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::wheel::{Result, output};

/// Something of others' that is in the wheel.
struct Component {
    title: String,
    licenses: Vec<PathBuf>,
}

pub fn write(libraries: &[PathBuf], folder: &Path) -> Result<()> {
    let mut components = libraries.iter().map(|path| library(path)).collect::<Result<Vec<_>>>()?;
    components.extend(crates()?);
    components.push(Component {
        title: "Rust's standard library (MIT OR Apache-2.0)".into(),
        licenses: vec!["LICENSE-APACHE".into()],
    });
    fs::write(folder.join("THIRD-PARTY.txt"), notices(&components)?)?;

    // Rust's own builds list what the standard library has taken from others.
    let sysroot = output(Command::new(env::var("RUSTC")?).args(["--print", "sysroot"]))?;
    let list = Path::new(sysroot.trim_end()).join("share/doc/rust/COPYRIGHT-library.html");
    if list.exists() {
        fs::copy(list, folder.join("RUST-LIBRARY.html"))?;
    }
    Ok(())
}

/// A list of the components, and then each text once.
fn notices(components: &[Component]) -> Result<String> {
    let mut list =
        String::from("This package of Loopwright carries the following, under the licences below.\n\n");
    let mut texts = Vec::new();
    for Component { title, licenses } in components {
        let mut numbers = Vec::new();
        for path in licenses {
            let text = fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
            let place = texts.iter().position(|known| *known == text).unwrap_or_else(|| {
                texts.push(text);
                texts.len() - 1
            });
            numbers.push(format!("[{}]", place + 1));
        }
        list += &format!("{title}: {}\n", numbers.join(" "));
    }
    for (text, number) in texts.iter().zip(1..) {
        list += &format!("\n======== [{number}] ========\n\n{}", String::from_utf8_lossy(text));
    }
    Ok(list)
}

fn library(path: &Path) -> Result<Component> {
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let name = file.trim_start_matches("lib").split('.').next().unwrap_or_default();
    let prefix = path.ancestors().nth(2).unwrap_or(path);
    let usual = [name, &format!("lib{name}")].map(|name| prefix.join("share/licenses").join(name));
    let plain = || Component {
        title: name.into(),
        licenses: usual.iter().flat_map(|folder| files(folder)).collect(),
    };
    let Component { title, licenses } =
        from_debian(path).or_else(|| from_conda(prefix, name)).unwrap_or_else(plain);
    if licenses.is_empty() {
        return Err(format!(
            "the licence of {} was not found: put it in {}/",
            path.display(),
            usual[0].display()
        )
        .into());
    }
    Ok(Component { title: format!("{file}, an unchanged copy from {title}"), licenses })
}

fn from_debian(library: &Path) -> Option<Component> {
    let owner = output(Command::new("dpkg-query").arg("--search").arg(library)).ok()?;
    let (package, format) = (owner.split_once(": ")?.0, "--showformat=${source:Package} ${source:Version}");
    let source = output(Command::new("dpkg-query").args(["--show", format, package])).ok()?;
    let copyright = Path::new("/usr/share/doc").join(package.split(':').next()?).join("copyright");
    // For the long licences, that file only points to a shared copy.
    let text = fs::read_to_string(&copyright).ok()?;
    let words = text.split([' ', '\n', '`', '\'', '"']).map(|word| word.trim_end_matches(['.', ',']));
    let shared = BTreeSet::from_iter(words.filter(|word| word.starts_with("/usr/share/common-licenses/")));
    let licenses = [copyright].into_iter().chain(shared.into_iter().map(PathBuf::from)).collect();
    Some(Component { title: format!("the distribution's build of its source package {source}"), licenses })
}

fn from_conda(prefix: &Path, name: &str) -> Option<Component> {
    let records = files(&prefix.join("conda-meta")).into_iter();
    let mut records = records.filter_map(|path| serde_json::from_slice::<Value>(&fs::read(path).ok()?).ok());
    let record = records.find(|record| record["name"] == name)?;
    let unpacked = Path::new(record["extracted_package_dir"].as_str()?);
    let title = format!("the conda package {name} {}", record["version"].as_str()?);
    Some(Component { title, licenses: files(&unpacked.join("info/licenses")) })
}

/// Those from a registry that the executable depends on.
fn crates() -> Result<Vec<Component>> {
    println!("cargo::rerun-if-changed=Cargo.lock");
    let arguments = ["metadata", "--format-version=1", "--locked", "--filter-platform", &env::var("TARGET")?];
    let metadata: Value = serde_json::from_str(&output(Command::new(env::var("CARGO")?).args(arguments))?)?;
    let nodes =
        BTreeMap::from_iter(items(&metadata["resolve"]["nodes"]).map(|node| (node["id"].as_str(), node)));
    let (mut reached, mut pending) = (BTreeSet::new(), vec![metadata["resolve"]["root"].as_str()]);
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            let is_linked = |edge: &&Value| items(&edge["dep_kinds"]).any(|kind| kind["kind"].is_null());
            pending.extend(items(&nodes[&id]["deps"]).filter(is_linked).map(|edge| edge["pkg"].as_str()));
        }
    }
    let is_carried =
        |package: &&Value| !package["source"].is_null() && reached.contains(&package["id"].as_str());
    items(&metadata["packages"]).filter(is_carried).map(registry_crate).collect()
}

fn registry_crate(package: &Value) -> Result<Component> {
    let [name, version, terms, manifest] =
        ["name", "version", "license", "manifest_path"].map(|key| package[key].as_str().unwrap_or_default());
    let mut licenses = files(&Path::new(manifest).with_file_name(""));
    licenses.retain(|path| {
        let file = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        ["LICEN", "UNLICEN", "COPY", "NOTICE"].iter().any(|start| file.starts_with(start))
    });
    if licenses.is_empty() {
        // Only Apache's text is the same for every holder of a copyright.
        if terms != "Apache-2.0" {
            return Err(format!("the crate {name} comes without the text of its licence, {terms}").into());
        }
        licenses.push("LICENSE-APACHE".into());
    }
    Ok(Component { title: format!("The crate {name} {version} ({terms})"), licenses })
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// Those directly in a folder that need not exist, in order.
fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    BTreeSet::from_iter(paths.filter(|path| path.is_file())).into_iter().collect()
}
