//! Random flags, pragmas and attributes around a generated program. Some of them change its results.

/// With what they mean for the kernel's loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    None,
    /// Those that use the type or the function must stay as they are.
    Local,
    /// All of them must.
    Kernel,
}

type Choice = (&'static str, Effect);

const FLAGS: [Choice; 14] = [
    ("-g -fPIC", Effect::None),
    ("-fwrapv -fno-strict-aliasing", Effect::None),
    ("-frounding-math", Effect::None),
    ("-funsigned-char -fno-math-errno", Effect::None),
    ("-fopenmp", Effect::None),
    ("-fopenmp-simd -funroll-loops", Effect::None),
    ("-flto", Effect::None),
    ("-Os -ffunction-sections -fvisibility=hidden", Effect::None),
    ("-fstack-protector-all -fstack-clash-protection -D_FORTIFY_SOURCE=2", Effect::None),
    ("-std=gnu99 -fcommon -fexceptions", Effect::None),
    ("-fsingle-precision-constant", Effect::Kernel),
    ("-fsignaling-nans", Effect::Kernel),
    ("-fno-builtin", Effect::Kernel),
    (if cfg!(target_arch = "x86_64") { "-mfpmath=387" } else { "-fshort-enums" }, Effect::Kernel),
];

/// Before all else.
const PRAGMAS: [Choice; 10] = [
    ("#pragma GCC diagnostic ignored \"-Wall\"", Effect::None),
    ("#pragma pack(push, 1)\nstruct unused { char c; int i; };\n#pragma pack(pop)", Effect::None),
    (
        "#pragma GCC push_options\n#pragma GCC optimize(\"O1\")\nvoid unused(void) {}\n#pragma GCC pop_options",
        Effect::None,
    ),
    ("static const char text[] = R\"(\n#define T char\n} for (;;) { \")\";", Effect::None),
    ("#pragma pack(2)", Effect::Local),
    ("#pragma scalar_storage_order big-endian", Effect::Local),
    ("#pragma GCC optimize(\"fp-contract=fast\")", Effect::Kernel),
    ("#pragma GCC optimize(\"wrapv\")", Effect::Kernel),
    ("#pragma STDC FENV_ACCESS ON", Effect::Kernel),
    ("#pragma of a later compiler", Effect::Kernel),
];

/// Each takes the place of some text.
const ATTRIBUTES: [(&str, Choice); 9] = [
    ("void kernel", ("__attribute__((hot, flatten, aligned(64))) void kernel", Effect::None)),
    ("void kernel", ("[[gnu::visibility(\"hidden\")]] void kernel", Effect::None)),
    ("static T mix", ("__attribute__((const, always_inline)) static inline T mix", Effect::None)),
    ("static T mix", ("__attribute__((optimize(\"fp-contract=fast\"))) static T mix", Effect::Local)),
    ("static T mix", ("__attribute__((weak)) T mix", Effect::Local)),
    ("struct pair {", ("struct __attribute__((scalar_storage_order(\"big-endian\"))) pair {", Effect::Local)),
    ("void kernel", ("__attribute__((optimize(\"fp-contract=fast\"))) void kernel", Effect::Kernel)),
    (
        "void kernel",
        ("__attribute__((no_sanitize_address, of_a_later_compiler)) void kernel", Effect::Kernel),
    ),
    ("I i = 0", ("[[omp::directive(barrier)]]; I i = 0", Effect::Kernel)),
];

#[derive(Clone, Copy, Debug)]
pub struct Surroundings {
    flags: Option<Choice>,
    pragma: Option<Choice>,
    attribute: Option<(&'static str, Choice)>,
}

impl Surroundings {
    pub fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(!seed);
        let flags = rng.choice(FLAGS).filter(|_| rng.bool());
        let pragma = rng.choice(PRAGMAS).filter(|_| rng.bool());
        Self { flags, pragma, attribute: rng.choice(ATTRIBUTES).filter(|_| rng.bool()) }
    }

    pub fn flags(self) -> impl Iterator<Item = &'static str> {
        self.flags.into_iter().flat_map(|(flags, _)| flags.split(' '))
    }

    pub fn effect(self) -> Effect {
        let choices = [self.flags, self.pragma, self.attribute.map(|attribute| attribute.1)];
        choices.into_iter().flatten().map(|(_, effect)| effect).max().unwrap_or(Effect::None)
    }

    pub fn around(self, program: &str) -> String {
        let (old, (new, _)) = self.attribute.unwrap_or(("", ("", Effect::None)));
        // The harness is built without these, so the pragma must not reach its types.
        let (include, rest) = program.split_once('\n').expect("a program begins with its header");
        let rest =
            rest.replacen("__attribute__((noinline)) void kernel", "void kernel", 1).replacen(old, new, 1);
        format!("{include}\n{}\n{rest}", self.pragma.map_or("", |(text, _)| text))
    }
}
