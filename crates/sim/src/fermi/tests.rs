//! Single instructions, and small kernels for each part of the machine.

use itertools::Itertools;

use super::{Arguments, Gpu, Module, Run, Settings, Stall, Tally};
use crate::{Configurable, Fault};

/// Runs statements that have registers of each type, the thread's number in `%t`, an array at `%out`, and the
/// thread's own word of that at `%own`. Gives the run and the array's first 64 words.
fn run(body: &str, settings: &str) -> Result<(Run, String), Fault> {
    let text = format!(
        ".entry k(.param .u64 out) {{
            .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<8>, %t; .reg .b64 %d<4>, %out, %own;
            .reg .f32 %f<4>; .shared .b32 s[1024]; .local .b32 l[8];
            mov.u32 %t, %tid.x; ld.param.u64 %out, [out]; mad.wide.u32 %own, %t, 4, %out;
            {body}
            ret; st.global.u32 [%own], 0;
        }}
        .func (.param .b32 sum) plus(.param .b32 a, .param .b32 b) {{
            .reg .b32 %r<2>; ld.param.b32 %r0, [a]; ld.param.b32 %r1, [b];
            add.s32 %r0, %r0, %r1; st.param.b32 [sum], %r0; ret;
        }}"
    );
    let mut machine = Settings::default();
    machine.read(&format!("grid=1\nblock=32\n{}", settings.replace(' ', "\n"))).unwrap();
    let module = &Module::read(&text)?;
    let (kernel, mut gpu) = (module.kernel(0)?, Gpu::new(&machine, module));
    let mut arguments = Arguments::new(module, &kernel, &machine, None, &mut gpu.memory);
    arguments.write("out:s32", &["0"; 64].join(","), &mut gpu.memory).unwrap();
    let mut run = gpu.prepare(&arguments.launch).unwrap();
    gpu.launch(&arguments.launch, &mut run)?;
    Ok((run, arguments.read("out[0..64]:s32", &mut gpu.memory).unwrap().to_string()))
}

fn words(body: &str, settings: &str) -> Vec<i32> {
    run(body, settings).unwrap().1.split(' ').map(|word| word.parse().unwrap()).collect()
}

fn counts(body: &str, settings: &str) -> (Tally, u64) {
    let run = run(body, settings).unwrap().0;
    (run.tallies.iter().sum(), run.cycles)
}

#[test]
fn instructions_compute_what_ptx_says() {
    let cases: &[(&str, u32)] = &[
        ("add.sat.s32 %r0, 0x7fffffff, 1", 0x7fff_ffff),
        ("sub.u32 %r0, 1, 010", -7i32 as u32),
        ("mul.hi.s32 %r0, -2, 3", !0),
        ("mul.hi.u32 %r0, -2, 3", 2),
        ("mul.hi.u64 %d0, -1, -1; cvt.u32.u64 %r0, %d0", !1),
        ("mul.wide.s16 %r0, -300, 300", -90_000i32 as u32),
        ("mad.wide.u32 %d0, -1, 2, 2; mov.b64 {_, %r0}, %d0", 2),
        ("add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 0", 6),
        ("sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 0", 4),
        ("mad.lo.cc.u32 %r1, -1, 1, 2; madc.hi.u32 %r0, -1, 4, 0", 4),
        ("div.s32 %r0, -7, 2", -3i32 as u32),
        ("rem.s32 %r0, -7, 2", !0),
        ("div.u32 %r0, 7, 0", !0),
        ("min.u32 %r0, -1, 3", 3),
        ("min.s32 %r0, -1, 3", !0),
        ("abs.s32 %r1, -4; neg.s32 %r0, %r1", -4i32 as u32),
        ("shr.s32 %r0, -8, 99", !0),
        ("shr.u32 %r0, -8, 28", 15),
        ("shl.b32 %r0, 1, 32", 0),
        ("shf.l.wrap.b32 %r0, 0x80000000, 1, 33", 3),
        ("shf.r.clamp.b32 %r0, 1, 2, 40", 2),
        ("and.b32 %r1, 12, 10; or.b32 %r1, %r1, 9; xor.b32 %r1, %r1, 3; not.b32 %r0, %r1", !10),
        ("lop3.b32 %r0, 0xF0, 0xCC, 0xAA, 0x1A", 0x1A),
        ("popc.b32 %r0, -1", 32),
        ("clz.b32 %r0, 255", 24),
        ("brev.b32 %r0, 3", 0xC000_0000),
        ("bfe.s32 %r0, 0xF00, 8, 4", !0),
        ("bfe.u32 %r0, 0xF00, 8, 4", 15),
        ("bfi.b32 %r0, 0xAB, 0xFFFF, 4, 4", 0xFFBF),
        ("prmt.b32 %r0, 0x83020100, 0x07060504, 0xB741", 0xFF07_0401),
        ("mov.b32 %r0, {1, -1}", 0xFFFF_0001),
        ("cvt.s32.s8 %r0, 0x180", -128i32 as u32),
        ("cvt.sat.u8.s32 %r0, 300", 255),
        ("cvt.rzi.s32.f32 %r0, -2.9", !1),
        ("cvt.rni.s32.f64 %r0, 2.5", 2),
        ("cvt.rzi.u32.f64 %r0, 1e+20", !0),
        ("cvt.rzi.s32.f32 %r0, 0f7FC00000", 0),
        ("cvt.rmi.f32.f32 %r0, -0.5", 0xBF80_0000),
        ("cvt.rz.f32.u32 %r0, -1", 0x4F7F_FFFF),
        ("cvt.rp.f32.f64 %r0, 1.00000000001", 0x3F80_0001),
        ("cvt.sat.f32.f32 %r0, 7.0", 0x3F80_0000),
        ("add.rp.f32 %r0, 1.0, 1e-30", 0x3F80_0001),
        ("sub.rz.f32 %r0, 1.0, 1e-30", 0x3F7F_FFFF),
        ("sub.rm.f32 %r0, 1.0, 1.0", 0x8000_0000),
        ("mul.rz.f32 %r0, 1e30, 1e30", 0x7F7F_FFFF),
        ("add.ftz.f32 %r0, 0f00000001, 0f00000001", 0),
        ("fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002", 0x2880_0000),
        ("fma.rm.f32 %r0, 1e-20, -1e-20, 1.0", 0x3F7F_FFFF),
        ("add.rp.f64 %d0, 1.0, 1e-30; mov.b64 {%r0, _}, %d0", 1),
        ("min.f32 %r0, 0f7FC00000, 2.0", 0x4000_0000),
        ("max.f32 %r0, -0.0, 0.0", 0),
        ("copysign.f32 %r0, -1.0, 2.0", 0xC000_0000),
        ("rsqrt.approx.f32 %r0, 0.25", 0x4000_0000),
        ("setp.ne.f32 %p0, 0f7FC00000, 1.0; selp.u32 %r0, 1, 2, %p0", 2),
        ("setp.neu.f32 %p0, 0f7FC00000, 1.0; selp.u32 %r0, 1, 2, %p0", 1),
        ("setp.lt.and.s32 %p0|%p1, 2, -1, !%p2; selp.u32 %r0, 1, 2, %p1; @%p0 mov.u32 %r0, 3", 1),
        ("st.local.v2.u32 [l+8], {7, 0x180}; ld.local.s8 %r0, [l+12]", -128i32 as u32),
        ("atom.shared.exch.b32 %r0, [s], 12; red.shared.or.b32 [s], 5; ld.shared.u32 %r0, [s]", 13),
        ("red.shared.xor.b32 [s], 12; red.shared.and.b32 [s], 6; ld.shared.u32 %r0, [s]", 4),
        ("red.shared.min.s32 [s], -2; red.shared.min.u32 [s], -1; ld.shared.u32 %r0, [s]", !1),
        ("red.shared.dec.u32 [s], 5; red.shared.dec.u32 [s], 5; ld.shared.u32 %r0, [s]", 4),
        ("cvta.shared.u64 %d0, s; st.u32 [%d0+8], 9; ld.shared.u32 %r0, [s+8]", 9),
    ];
    for (statements, wanted) in cases {
        let found = words(&format!("{statements}; st.global.u32 [%own], %r0;"), "block=1")[0];
        assert_eq!(found as u32, *wanted, "{statements}");
    }
}

#[test]
fn lanes_exchange_values() {
    let each =
        |statement: &str| words(&format!("{statement}; st.global.u32 [%own], %r0;"), "")[..32].to_vec();
    let table = |of: &dyn Fn(i32) -> i32| (0..32).map(of).collect_vec();
    assert_eq!(each("shfl.sync.down.b32 %r0, %t, 3, 31, -1"), table(&|t| if t < 29 { t + 3 } else { t }));
    assert_eq!(
        each("shfl.sync.up.b32 %r0, %t, 1, 0x1800, -1"),
        table(&|t| if t % 8 > 0 { t - 1 } else { t })
    );
    assert_eq!(each("shfl.sync.bfly.b32 %r0, %t, 5, 31, -1"), table(&|t| t ^ 5));
    assert_eq!(each("shfl.idx.b32 %r0, %t, 2, 0x101f"), table(&|t| t / 16 * 16 + 2));
    assert_eq!(each("setp.lt.u32 %p0, %t, 3; vote.sync.ballot.b32 %r0, %p0, -1"), [7; 32]);
    for (vote, wanted) in [("all", [0, 0, 1]), ("any", [0, 1, 1]), ("uni", [1, 0, 1])] {
        let with = |ayes| {
            each(&format!("setp.lt.u32 %p0, %t, {ayes}; vote.{vote}.pred %p1, %p0; selp.u32 %r0, 1, 0, %p1"))
                [9]
        };
        assert_eq!([0, 3, 32].map(with), wanted, "{vote}");
    }
}

#[test]
fn nested_branches_and_loops_join_again() {
    let body = "
        and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 0; @%p0 bra even;
        again: add.s32 %r0, %r0, 2; setp.lt.s32 %p1, %r0, %t; @%p1 bra again;
        bra done;
        even: mov.s32 %r0, -1;
        done: activemask.b32 %r2; mad.lo.s32 %r0, %r0, 100, %r2; st.global.u32 [%own], %r0;";
    assert_eq!(words(body, "block=4")[..5], [-85, 215, -85, 415, 0]);
    let trace = run(body, "block=4").unwrap().0.trace.unwrap();
    let events =
        trace.events.iter().map(|event| (event.operation.name(), event.mask.0, event.depth)).collect_vec();
    let wanted = [
        ("push", 0b1010, 1),
        ("push", 0b1000, 2),
        ("pop", 0b1010, 1),
        ("complement", 0b0101, 1),
        ("pop", 0b1111, 0),
    ];
    assert_eq!(events, wanted);
}

#[test]
fn a_call_is_made_only_by_the_threads_with_its_predicate() {
    let body = "setp.ne.u32 %p0, %t, 1;
        { .param .b32 x, y, z; st.param.b32 [x], %t; st.param.b32 [y], 10;
          @%p0 call (z), plus, (x, y); @%p0 ld.param.b32 %r0, [z]; }
        st.global.u32 [%own], %r0;";
    assert_eq!(words(body, "")[..3], [10, 0, 12]);
}

#[test]
fn a_barrier_holds_a_warp_until_the_others_have_come_or_ended() {
    let body = |barrier| {
        format!(
            "setp.ge.u32 %p0, %t, 64; @%p0 exit;
             setp.lt.u32 %p0, %t, 32; @%p0 bra quick;
             ld.global.u32 %r1, [%own]; add.u32 %r1, %r1, 7; st.shared.u32 [s], %r1;
             quick: {barrier} ld.shared.u32 %r0, [s]; st.global.u32 [%own], %r0;"
        )
    };
    assert_eq!(words(&body("bar.sync 0;"), "block=96"), [7; 64]);
    assert_eq!(words(&body(""), "block=96")[0], 0);
    assert!(counts(&body("bar.sync 0;"), "block=96").0.stalls[Stall::Barrier as usize] > 600);
}

#[test]
fn blocks_meet_through_atomics_and_not_through_shared_memory() {
    let body =
        "atom.shared.add.u32 %r0, [s], 1; red.global.max.u32 [%out], %r0; red.global.add.u32 [%out+4], 1;
        atom.global.inc.u32 %r0, [%out+8], 6; atom.global.cas.b32 %r0, [%out+12], 0, 5;";
    assert_eq!(words(body, "grid=200 block=40")[..4], [39, 8000, 8000 % 7, 5]);
    let cycles = |address| counts(&format!("red.global.add.u32 [{address}], 1;"), "block=1024").1;
    assert!(cycles("%out") > 2 * cycles("%own"));
}

#[test]
fn shared_memory_has_banks() {
    let conflicts = |bytes| counts(&format!("mul.lo.u32 %r1, %t, {bytes}; ld.shared.u32 %r0, [%r1];"), "");
    assert_eq!([0, 4, 8, 12, 128, 132].map(|bytes| conflicts(bytes).0.bank_conflicts), [0, 0, 1, 0, 31, 0]);
    assert!(conflicts(128).1 > conflicts(132).1 + 31);
}

#[test]
fn each_level_of_memory_serves_in_its_own_time() {
    let twice = "ld.global.u32 %r0, [%own]; mad.wide.u32 %own, %r0, 4, %own; ld.global.u32 %r0, [%own];";
    let levels = ["", "l1_bytes=0", "l1_bytes=0 l2_bytes=0"].map(|settings| counts(twice, settings));
    assert_eq!(
        levels.each_ref().map(|(tally, _)| (tally.l1_hits, tally.l2_hits, tally.memory_bytes)),
        [(1, 0, 128), (0, 1, 128), (0, 0, 256)]
    );
    assert_eq!([levels[1].1 - levels[0].1, levels[2].1 - levels[1].1], [300 - 45, 600 - 300]);
    assert_eq!(counts("st.local.u32 [l+4], %t; ld.local.u32 %r0, [l+4];", "").0.transactions, 2);
}

#[test]
fn the_scoreboard_holds_only_what_depends_and_other_warps_fill_the_wait() {
    let (chain, free) = ("add.u32 %r0, %r0, 1;", "add.u32 %r0, %r1, 1;");
    let each = |statement: &str, settings| {
        (counts(&statement.repeat(200), settings).1 - counts(&statement.repeat(100), settings).1) / 100
    };
    assert_eq!([each(chain, ""), each(free, "")], [22, 2]);
    assert_eq!([each(chain, "block=704"), each(chain, "block=1024")], [22, 32]);
    assert_eq!([each(free, "block=64"), each(free, "block=64 schedulers=1")], [2, 4]);
    assert_eq!(each("sin.approx.f32 %f0, %f1;", "block=64"), 16);
}

#[test]
fn doubles_reach_the_peak() {
    let (all, cycles) = counts(&"fma.rn.f64 %d0, %d0, %d1, %d2;".repeat(2000), "block=512 multiprocessors=1");
    let one = Settings { multiprocessors: 1, ..Settings::default() };
    assert!((0.99..=1.0).contains(&(one.rate(all.flops, cycles) / one.peak_double_gflops())), "{cycles}");
}

#[test]
fn blocks_wait_for_room() {
    let cycles = |grid| counts(&"add.u32 %r0, %r0, 1;".repeat(50), &format!("grid={grid} max_blocks=2")).1;
    assert_eq!(cycles(32), cycles(1));
    assert!(cycles(33) > cycles(32) * 19 / 10);
}

#[test]
fn faults_name_their_cause() {
    for (body, wanted) in [
        ("tex.1d.v4.f32.s32 {%f0, %f1, %f2, %f3}, [t, {%r0}];", "lacks the instruction `tex.1d.v4.f32.s32`"),
        ("add.rn.f16 %h0, %h1, %h2;", "lacks the instruction `add.rn.f16`"),
        ("div.rz.f64 %d0, %d1, %d2;", "lacks the instruction `div.rz.f64`"),
        ("mov.u32 %r0, %clock;", "`%clock` is not declared"),
        ("mov.u32 %r8, 0;", "`%r8` is not declared"),
        ("add.u32 %r0, %r1;", "expected `,`, not `;`"),
        ("add.u32 %r0, %r1, 1.5;", "expected a whole number"),
        ("bra nowhere;", "there is no label `nowhere`"),
        ("call vprintf;", "lacks `vprintf`"),
        (
            "ld.global.u32 %r0, [%own+-4];",
            "thread 0 of block 0 makes a bad access: it lies 4 bytes before `out`",
        ),
        ("ld.global.u32 %r0, [%own+2];", "is not a multiple of 4"),
        ("ld.global.u32 %r0, [%d0];", "address 0x0 is in no array"),
        ("st.shared.u32 [s+4096], 0;", "byte 4096 is outside the 4096 of shared memory"),
        ("setp.eq.u32 %p0, %t, 5; @%p0 trap;", "thread 5 of block 0 traps"),
        ("forever: bra forever;", "still running after 1000 instructions"),
    ] {
        let message = run(body, "instruction_limit=1000").unwrap_err().message;
        assert!(message.contains(wanted), "{body}: {message}");
    }
}

#[test]
fn damaged_text_is_refused_or_run_but_never_panics() {
    let (text, mut random) =
        (include_str!("../../../../examples/fermi/branch.ptx"), fastrand::Rng::with_seed(7));
    let pieces = text.split_inclusive([' ', '.', ',', '[', ']', ';', '\n']).collect_vec();
    let settings = Settings { instruction_limit: 200, ..Settings::default() };
    let outcomes = (0..2000).map(|_| {
        let mut pieces = pieces.clone();
        let [at, other] = [(); 2].map(|()| random.usize(..pieces.len()));
        pieces[at] = [pieces[other], "", "{", "é", "-1", "<9>", "/*"][random.usize(..10).saturating_sub(3)];
        let text = pieces.concat();
        let module = &Module::read(&text).ok()?;
        let kernel = module.kernel_names().first().and_then(|_| module.kernel(0).ok())?;
        let mut gpu = Gpu::new(&settings, module);
        let launch = Arguments::new(module, &kernel, &settings, Some(1), &mut gpu.memory).launch;
        let mut run = gpu.prepare(&launch).ok()?;
        gpu.launch(&launch, &mut run).ok()
    });
    assert!((100..1900).contains(&outcomes.flatten().count()));
}
