//! The arrays that a generated kernel uses: their types, the ways that C can spell them, and how its caller makes them.

use std::collections::BTreeMap;

use super::choices::Choices;

const REALS: [(u32, &str); 3] = [(24, "double"), (16, "float"), (1, "long double")];
const INTEGERS: [(u32, &str); 9] = [
    (12, "int"),
    (6, "unsigned"),
    (4, "long"),
    (4, "unsigned long"),
    (4, "short"),
    (2, "unsigned short"),
    (4, "unsigned char"),
    (3, "signed char"),
    (1, "_Bool"),
];

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// With the variable that holds the pitch.
    Flat(&'static str),
    Restricted,
    Static,
    /// `a[][side]`
    Variable,
    ByColumns,
    Table,
    /// `a->data[i * a->pitch + j]`
    Header,
    /// `x[i].value`
    Member,
    Untyped,
    /// `x[i * stride]`
    Strided,
}

struct Array {
    element: &'static str,
    rank: usize,
    form: Form,
}

pub struct Arrays {
    /// The type of most elements.
    pub usual: &'static str,
    used: BTreeMap<String, Array>,
}

/// The parts of a program that each array adds to.
#[derive(Default)]
pub struct Declarations {
    pub global: String,
    pub parameters: String,
    pub setup: String,
    pub arguments: String,
}

impl Arrays {
    pub fn new(choices: &mut Choices) -> Self {
        let types = choices.once("family", &[(7, &REALS[..]), (3, &INTEGERS[..])]);
        Self { usual: choices.once("type", types), used: BTreeMap::new() }
    }

    pub fn is_real(&self) -> bool {
        REALS.iter().any(|real| real.1 == self.usual)
    }

    /// The name of `p`, `q`, `now` or `next`, for use as a pointer.
    pub fn pointer(&mut self, name: &str, choices: &mut Choices) -> String {
        self.array(name, choices);
        name.into()
    }

    pub fn element(&mut self, name: &str, subscripts: &[String], choices: &mut Choices) -> String {
        let Array { element, form, .. } = *self.array(name, choices);
        let in_rows = |pitch: &str, subscripts: Vec<&String>| {
            let parts = subscripts.into_iter().map(|subscript| format!("({subscript})"));
            parts.reduce(|row, next| format!("({row} * {pitch} + {next})")).unwrap()
        };
        let flat = |pitch: &str| in_rows(pitch, subscripts.iter().collect());
        let place = match form {
            Form::Flat(pitch) => format!("{name}[{}]", flat(pitch)),
            Form::Restricted => format!("{name}[{}]", flat("pitch")),
            Form::Static | Form::Variable | Form::Table => format!("{name}[{}]", subscripts.join("][")),
            Form::ByColumns => format!("{name}[{}]", in_rows("pitch", subscripts.iter().rev().collect())),
            Form::Header => format!("{name}->data[{}]", flat(&format!("{name}->pitch"))),
            Form::Member => format!("{name}[{}].value", flat("pitch")),
            Form::Untyped => format!("(({element} *){name})[{}]", flat("pitch")),
            Form::Strided => format!("{name}[{} * stride]", flat("pitch")),
        };
        format!("AT({place})")
    }

    fn array(&mut self, name: &str, choices: &mut Choices) -> &Array {
        let rank = match name {
            "a" | "b" | "c" | "now" | "next" => 2,
            "u" | "v" => 3,
            _ => 1,
        };
        let own_types = if self.is_real() { &REALS[..2] } else { &INTEGERS[..] };
        let element = match name {
            "index" | "start" => "int",
            "other" => choices.once("other", &[&INTEGERS[..], &REALS[..2]].concat()),
            "c" | "z" if choices.once((name, "differs"), &[(3, false), (1, true)]) => {
                choices.once(name, own_types)
            }
            _ => self.usual,
        };
        let [flat, exact] = [(5, Form::Flat("pitch")), (2, Form::Flat("m"))];
        let mut forms =
            vec![flat, (3, Form::Restricted), (4, Form::Static), (1, Form::Header), (1, Form::Untyped)];
        match rank {
            1 => forms.extend([(1, Form::Member), (1, Form::Strided)]),
            2 => forms.extend([
                exact,
                (3, Form::Variable),
                (1, Form::ByColumns),
                (2, Form::Table),
                (1, Form::Member),
            ]),
            _ => forms.push((3, Form::Variable)),
        }
        let form = match name {
            "p" | "q" => flat.1,
            "now" | "next" => {
                choices.once("exchanged", &[flat, exact, (2, Form::Variable), (2, Form::Table)])
            }
            "index" | "start" => choices.once((name, "form"), &forms[..2]),
            _ if choices.once((name, "alone"), &[(3, false), (1, true)]) => {
                choices.once((name, "form"), &forms)
            }
            _ => choices.once((rank, "form"), &forms),
        };
        self.used.entry(name.into()).or_insert(Array { element, rank, form })
    }

    /// `greatest` is the greatest size that the kernel is called with.
    pub fn declare(&self, greatest: u32) -> Declarations {
        let mut all = Declarations::default();
        for (name, &Array { element, rank, form }) in &self.used {
            if form == Form::Static {
                let extent = if rank == 1 { 4 * greatest + 32 } else { greatest + 8 };
                all.global += &format!("static {element} {name}{};\n", format!("[{extent}]").repeat(rank));
                all.setup += &format!("  adopt(KIND({element}), {name}, sizeof {name});\n");
                continue;
            }
            let (width, may_overlap) = (if form == Form::Member { 3 } else { 1 }, form != Form::Restricted);
            let mut made = match &name[..] {
                "index" => "indices()".into(),
                "start" => "row_starts()".into(),
                _ => format!(
                    "elements(KIND({element}), {rank}, {width}, {})",
                    u8::from(may_overlap && width == 1)
                ),
            };
            let (parameter, argument) = match form {
                Form::Restricted => (format!("{element} *restrict {name}"), name.clone()),
                Form::Variable => (format!("{element} {name}[]{}", "[side]".repeat(rank - 1)), name.clone()),
                Form::Table => {
                    made = format!("rows({made}, sizeof({element}))");
                    (format!("{element} **{name}"), name.clone())
                }
                Form::Untyped => (format!("void *{name}"), name.clone()),
                Form::Header => {
                    all.global += &format!("struct {name} {{ int pitch; {element} *data; }};\n");
                    (format!("struct {name} *{name}"), format!("&(struct {name}){{call->pitch, {name}}}"))
                }
                Form::Member => {
                    all.global += &format!("struct {name} {{ {element} before, value, after; }};\n");
                    (format!("struct {name} *{name}"), name.clone())
                }
                _ => (format!("{element} *{name}"), name.clone()),
            };
            all.setup += &format!("  void *{name} = {made};\n");
            all.parameters += &format!(", {parameter}");
            all.arguments += &format!(", {argument}");
        }
        all
    }
}
