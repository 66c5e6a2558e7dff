//! The textbook's figures for a GPU, and `sim` on the files in `examples/fermi`.

use serde_json::{Value, json};

use crate::common::{Folder, Ran, assert_fields, read_in_project};

fn run(folder: &Folder, options: &str) -> Ran {
    folder.loopwright(&format!("sim {options}"))
}

fn examples() -> Folder {
    Folder::linking("examples/fermi")
}

#[track_caller]
fn sim(example: &str, options: &str) -> Value {
    run(&examples(), &format!("fermi/{example} --machine fermi --format json {options}")).quiet_json()
}

#[track_caller]
fn check(example: &str, options: &str, wanted: Value) {
    assert_fields(&sim(example, options), &wanted);
}

fn number(report: &Value, field: &str) -> f64 {
    report[field].as_f64().unwrap()
}

/// Options for one warp, whose lanes find zero where `is_zero` says.
fn one_warp(is_zero: impl Fn(usize) -> bool) -> String {
    let values: Vec<_> = (0..32).map(|lane| if is_zero(lane) { "0" } else { "5" }).collect();
    format!("--set block=32 --param n=32 --mem x={}", values.join(","))
}

#[test]
fn daxpy_on_8192_elements_is_16_blocks_of_16_warps() {
    let wanted = json!({
        "blocks": 16, "warps_per_block": 16, "divergent_branches": 0, "simd_efficiency": 1.0, "occupancy": 1.0,
        "flops": 2 * 8192, "memory_transactions": 3 * 8192 * 8 / 128,
    });
    check("daxpy.ptx", "--param n=8192 --set block=512", wanted);
    check("daxpy.ptx", "--param n=8193 --set block=512", json!({"blocks": 17, "divergent_branches": 1}));
    let values = json!({"values": {"y[0..3]": [12.0, 24.0, 30.0]}});
    check("daxpy.ptx", "--param n=2 --param a=2 --mem x=1,2,3 --mem y=10,20,30 --print y[0..3]", values);
}

#[test]
fn a_divergent_branch_pushes_complements_and_pops() {
    let options = one_warp(|lane| lane % 4 == 1) + " --mem y=1,1 --mem z=7,7 --print x[0..2]";
    let report = sim("branch.ptx", &options);
    let events = report["kernels"][0]["branch_stack"]["events"].as_array().unwrap();
    let events: Value = events.iter().map(|event| json!([event["operation"], event["mask"]])).collect();
    let wanted =
        json!([["push", "1011".repeat(8)], ["complement", "0100".repeat(8)], ["pop", "1111".repeat(8)]]);
    assert_eq!(events, wanted);
    assert_eq!(report["values"]["x[0..2]"], json!([4.0, 7.0]));
}

#[test]
fn a_side_that_no_lane_takes_is_skipped_and_divergence_pays_for_both() {
    let [then, otherwise, both] = [one_warp(|_| false), one_warp(|_| true), one_warp(|lane| lane % 2 == 0)]
        .map(|options| sim("branch.ptx", &options));
    let all = [&then, &otherwise, &both];
    assert_eq!(all.map(|report| number(report, "instructions")), [10.0 + 6.0, 10.0 + 4.0, 10.0 + 6.0 + 4.0]);
    assert_eq!(all.map(|report| number(report, "divergent_branches")), [0.0, 0.0, 1.0]);
    assert_eq!(all.map(|report| number(report, "simd_efficiency")), [1.0, 1.0, 0.75]);
    assert!(then["kernels"][0]["branch_stack"].is_null());
    assert!(number(&both, "cycles") > 1.3 * number(&then, "cycles").max(number(&otherwise, "cycles")));
}

#[test]
fn uncoalesced_access_costs_transactions_and_cycles() {
    let sweep = sim("stride.ptx", "--param n=4096 --sweep stride=1,2,8,32");
    let column = |field| -> Vec<_> {
        sweep["runs"].as_array().unwrap().iter().map(|run| number(&run["result"], field)).collect()
    };
    assert_eq!(column("memory_transactions"), [1.0, 2.0, 8.0, 32.0].map(|lines| 128.0 * (lines + 1.0)));
    let cycles = column("cycles");
    assert!(cycles.is_sorted() && cycles[3] > 4.0 * cycles[0], "{cycles:?}");
}

#[test]
fn the_same_figures_come_from_c() {
    let wanted = json!({
        "matches_source": true, "blocks": 16, "warps_per_block": 16, "divergent_branches": 0, "simd_efficiency": 1.0,
        "occupancy": 1.0, "flops": 2 * 8192, "memory_transactions": 3 * 8192 * 8 / 128,
    });
    check("loops.c", "--function daxpy --param n=8192 --set block=512", wanted);

    let [alike, apart] = [one_warp(|_| false), one_warp(|lane| lane % 4 == 1)]
        .map(|options| sim("loops.c", &format!("--function branch {options}")));
    let events = apart["kernels"][0]["branch_stack"]["events"].as_array().unwrap();
    assert_eq!(
        events.iter().map(|event| event["operation"].clone()).collect::<Value>(),
        json!(["push", "complement", "pop"])
    );
    assert_eq!([&alike, &apart].map(|report| number(report, "divergent_branches")), [0.0, 1.0]);
    assert!(number(&apart, "cycles") > 1.2 * number(&alike, "cycles"));

    let [near, far] = [1, 32]
        .map(|stride| sim("loops.c", &format!("--function strided --param n=4096 --param stride={stride}")));
    assert_eq!(
        [&near, &far].map(|report| number(report, "memory_transactions")),
        [2.0 * 128.0, 33.0 * 128.0]
    );
    assert!(number(&far, "cycles") > 3.0 * number(&near, "cycles"));
}

#[test]
fn each_limit_of_a_multiprocessor_can_bind() {
    for (settings, warps, limit) in [
        ("block=1024", 32.0, "warps"),
        ("block=64", 16.0, "blocks"),
        ("block=256 --set registers=63", 16.0, "registers"),
        ("block=256 --set dynamic_shared=16384", 24.0, "shared memory"),
    ] {
        let wanted = json!({"occupancy": warps / 48.0, "occupancy_limit": limit});
        check("daxpy.ptx", &format!("--param n=64 --set {settings}"), wanted);
    }
}

#[test]
fn a_tesla_peaks_at_515_gflops_and_daxpy_at_its_bandwidth() {
    let report = sim("daxpy.ptx", "--machine-file fermi/c2050.machine --param n=100000");
    assert_eq!(number(&report, "peak_double_gflops").round(), 515.0);
    let roof = 144.0 * 2.0 / 24.0;
    assert!((0.9 * roof..=roof).contains(&number(&report, "gflops")), "{report}");
}

#[test]
fn files_are_read_as_people_save_them() {
    let (folder, text) = (examples(), read_in_project("examples/fermi/branch.ptx"));
    let wanted = run(&folder, "fermi/branch.ptx --param n=64 --format json");
    let upper = text.replace("ld.global", "LD.Global").replace(".reg", ".REG");
    for saved in [format!("\u{FEFF}{}", text.replace('\n', "\r\n")), text.replace(' ', "\t"), upper] {
        folder.write("saved.PTX", saved);
        assert_eq!(run(&folder, "saved.PTX --param n=64 --format json"), wanted);
    }
}

#[test]
fn bad_input_is_named() {
    let folder = examples();
    folder.write("book.ptx", "shl.u32 R8, blockIdx, 9\n");
    folder.write("empty.ptx", ".version 3.2\n");
    for (options, status, wanted) in [
        ("book.ptx", 1, "each kernel in an `.entry`"),
        ("empty.ptx", 1, "has no kernel"),
        ("fermi/daxpy.ptx --function saxpy", 1, "it has `daxpy`"),
        ("fermi/daxpy.ptx --param b=1", 1, "only `n`, `a`, `x`, `y`"),
        ("fermi/daxpy.ptx --param a=one", 1, "`one` is not a number"),
        ("fermi/daxpy.ptx --print n[3]", 1, "does not use it as an array"),
        ("fermi/daxpy.ptx --print x[0..4000000000]:f128", 1, "no type of PTX"),
        ("fermi/daxpy.ptx --set block=1024 --set registers=40", 1, "lacks the registers"),
        ("fermi/loops.c --machine fermi --set grid=4", 1, "decide its `grid`"),
        ("fermi/loops.c --machine fermi --set block=1x1x128", 1, "at most 64 along its third axis"),
        ("fermi/loops.c --machine fermi --compare", 2, "are for VMIPS"),
        ("fermi/daxpy.ptx --listing", 2, "needs a C file"),
        ("fermi/daxpy.ptx --set block=2048", 2, "a number from 1 to 1024"),
        ("fermi/daxpy.ptx --set blok=64", 2, "the nearest is `block`"),
    ] {
        run(&folder, options).assert_refused(status, &[wanted]);
    }
}

#[test]
#[ignore = "needs ptxas"]
fn the_examples_are_real_ptx() {
    for example in ["daxpy", "branch", "stride"] {
        examples().quietly(&["ptxas", "-arch=sm_75", &format!("fermi/{example}.ptx")]);
    }
}
