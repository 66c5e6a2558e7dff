//! The element operations that `loopwright sim` runs in a second, with timing on.

use std::process::Command;
use std::time::Instant;

const PROGRAM: &str = "
        LI       R1,#200000
Again:  LV       V1,Rx
        MULVS.D  V2,V1,Fa
        LV       V3,Ry
        ADDVV.D  V4,V2,V3
        SV       V4,Rz
        DADDIU   R1,R1,#-1
        BNEZ     R1,Again
";

const MACHINES: [&[&str]; 3] = [&[], &["banks=8"], &["banks=64", "lanes=4", "memory_pipes=3"]];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, PROGRAM)?;
    for settings in MACHINES {
        let mut command = Command::new(env!("CARGO_BIN_EXE_loopwright"));
        command.args(["sim", "--format", "json"]).arg(file.path());
        command.args(settings.iter().map(|setting| format!("--set={setting}")));
        let start = Instant::now();
        let output = command.output()?;
        let seconds = start.elapsed().as_secs_f64();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        let report: serde_json::Value = serde_json::from_slice(&output.stdout)?;
        let operations = report["element_operations"].as_f64().ok_or("the report has no count")?;
        println!(
            "{:6.0} million element operations a second  {}",
            operations / seconds / 1e6,
            settings.join(" ")
        );
    }
    Ok(())
}
