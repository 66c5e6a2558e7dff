//! The ways in which a kernel may hold its arrays. Each has at least the subscripts from `low` to `top`.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;

use crate::generated::choices::Choices;

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub class: &'static str,
    pub kind: u8,
}

const fn of(class: &'static str, kind: u8) -> Type {
    Type { class, kind }
}

const USUAL_TYPES: [(u32, Type); 8] = [
    (12, of("real", 8)),
    (5, of("real", 4)),
    (4, of("complex", 8)),
    (2, of("complex", 4)),
    (3, of("integer", 4)),
    (1, of("integer", 8)),
    (1, of("integer", 2)),
    (1, of("integer", 1)),
];

impl Type {
    /// The arguments that tell the harness of it.
    fn words(self) -> String {
        format!("'{}', {}", &self.class[..1].replace('c', "r"), self.kind)
    }

    fn show(self, name: &str) -> String {
        format!("call show('{name}', {name}, {})", self.words())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.class, self.kind)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Storage {
    /// With a leading dimension.
    Explicit,
    AssumedSize,
    /// With more attributes, and what each dimension of the actual argument takes from an array twice as long.
    AssumedShape(&'static str, &'static str),
    AllocatableDummy,
    ModuleAllocatable,
    LocalAllocatable,
    Automatic,
    Common,
    /// A component of each element of an array of records.
    Records,
    /// An allocatable component of a record.
    Component,
    Equivalenced,
    Pointer,
    Target,
}

const STORAGES: [(u32, Storage); 17] = [
    (6, Storage::Explicit),
    (3, Storage::AssumedSize),
    (4, Storage::AssumedShape("", ":top - low + 1")),
    (1, Storage::AssumedShape("", "::2")),
    (1, Storage::AssumedShape("", "top - low + 1:1:-1")),
    (1, Storage::AssumedShape(", optional", "2:top - low + 2")),
    (1, Storage::AssumedShape(", contiguous", "")),
    (1, Storage::AllocatableDummy),
    (3, Storage::ModuleAllocatable),
    (1, Storage::LocalAllocatable),
    (1, Storage::Automatic),
    (2, Storage::Common),
    (2, Storage::Records),
    (2, Storage::Component),
    (2, Storage::Equivalenced),
    (3, Storage::Pointer),
    (2, Storage::Target),
];

impl Storage {
    fn may_overlap(self) -> bool {
        matches!(self, Self::Equivalenced | Self::Pointer | Self::Target)
    }
}

struct Array {
    element: Type,
    rank: usize,
    storage: Storage,
}

pub struct Arrays {
    pub usual: Type,
    /// The lower bound of every dimension.
    pub low: i32,
    used: BTreeMap<String, Array>,
}

/// The text that each part of a program has for the arrays.
#[derive(Default)]
pub struct Declarations {
    /// In the module.
    pub shared: String,
    /// In the kernel.
    pub dummies: String,
    pub locals: String,
    pub entry: String,
    pub exit: String,
    /// In its caller.
    pub actuals: String,
    pub owned: String,
    pub setup: String,
    pub report: String,
}

impl Arrays {
    pub fn new(choices: &mut Choices) -> Self {
        let low = choices.once("lower bound", &[(4, 1), (1, 0), (1, -3)]);
        Self { usual: choices.once("usual type", &USUAL_TYPES), low, used: BTreeMap::new() }
    }

    /// The greatest `n`.
    pub fn most(&self) -> usize {
        if self.used.values().any(|array| array.rank == 3) { 24 } else { 70 }
    }

    fn array(&mut self, name: &str, choices: &mut Choices) -> &Array {
        let usual = self.usual;
        self.used.entry(name.into()).or_insert_with(|| {
            let rank = match name {
                "x" | "y" | "z" | "pick" => 1,
                "u" | "v" => 3,
                _ => 2,
            };
            let element = match name {
                "pick" => of("integer", choices.once(name, &[(4, 4), (1, 8), (1, 2), (1, 1)])),
                "mask" => of("logical", choices.once(name, &[(2, 4), (1, 1)])),
                "other" => choices.once(name, &USUAL_TYPES),
                _ => usual,
            };
            let is_unusual = choices.once((name, "is unusual"), &[(3, false), (1, true)]);
            let storage = choices.once(("storage", is_unusual.then_some(name)), &STORAGES);
            let must_be_apart = ["d", "pick", "mask", "other"].contains(&name);
            let storage = if must_be_apart && storage.may_overlap() { Storage::Explicit } else { storage };
            Array { element, rank, storage }
        })
    }

    /// An element or a section.
    pub fn element(&mut self, name: &str, subscripts: &[String], choices: &mut Choices) -> String {
        let subscripts = subscripts.join(", ");
        match self.array(name, choices).storage {
            Storage::Records => format!("{name}({subscripts})%middle"),
            Storage::Component => format!("{name}%values({subscripts})"),
            _ => format!("{name}({subscripts})"),
        }
    }

    /// The elements from `low` to `top`, by the bare name if those are all.
    pub fn whole(&mut self, name: &str, choices: &mut Choices) -> String {
        let Array { rank, storage, .. } = *self.array(name, choices);
        match storage {
            Storage::Explicit | Storage::AssumedSize | Storage::Common | Storage::Equivalenced => {
                self.element(name, &vec!["low:top".into(); rank], choices)
            }
            Storage::Records => format!("{name}%middle"),
            Storage::Component => format!("{name}%values"),
            _ => name.into(),
        }
    }

    pub fn declare(&self) -> Declarations {
        let mut text = Declarations::default();
        let rank = self.used.values().map(|array| array.rank).max().unwrap_or(1);
        let room = (self.most() + 4).pow(rank as u32);
        let size = room * self.used.len();
        for (pool, attribute, storages) in [
            ("pool", ", target", &[Storage::Pointer, Storage::Target][..]),
            ("heap", "", &[Storage::Equivalenced]),
        ] {
            if self.used.values().any(|array| storages.contains(&array.storage)) {
                text.shared += &format!("{}{attribute} :: {pool}({size})\n", self.usual);
                text.setup += &format!("call fill({pool}, {}, top)\n", self.usual.words());
                text.report += &(self.usual.show(pool) + "\n");
            }
        }
        for (nth, (name, array)) in self.used.iter().enumerate() {
            array.declare(name, nth, room, &mut text);
        }
        text
    }
}

impl Array {
    /// Those that share storage begin `nth` gaps into it, and a gap of `room` keeps them apart.
    fn declare(&self, name: &str, nth: usize, room: usize, text: &mut Declarations) {
        let Self { element, rank, storage } = *self;
        let each = |bounds: &str| vec![bounds; rank].join(", ");
        let leading = |last: &str| vec!["low:ld"; rank - 1].into_iter().chain([last]).join(", ");
        let [deferred, assumed, exact, constant] = [":", "low:", "low:top", "low:most"].map(each);
        let words = if name == "pick" { format!("'s', {}", element.kind) } else { element.words() };
        let fill = |array: &str| format!("call fill({array}, {words}, top)\n");
        let show = |array: &str| element.show(array) + "\n";
        let own = format!("all_{name}");

        // The caller allocates `array`, which is part of `own` or is in the module, and prints it afterwards.
        let allocate = |text: &mut Declarations, array: &str, bounds: &str| {
            text.setup += &format!("allocate ({array}({bounds}))\n{}", fill(array));
            text.report += &format!("{}deallocate ({array})\n", show(array));
        };
        let pass = |text: &mut Declarations, dummy: String, declared: String, actual: &str| {
            text.dummies += &format!(", {name}");
            text.locals += &(dummy + "\n");
            text.owned += &(declared + "\n");
            text.actuals += &format!(", {actual}");
        };
        let allocatable =
            |of: &dyn fmt::Display, name: &str| format!("{of}, allocatable :: {name}({deferred})");
        let plain = allocatable(&element, &own);
        match storage {
            Storage::Explicit | Storage::AssumedSize => {
                let last = if storage == Storage::Explicit { "low:top" } else { "low:*" };
                pass(text, format!("{element} :: {name}({})", leading(last)), plain, &own);
                allocate(text, &own, &leading("low:top"));
            }
            Storage::AssumedShape(attributes, section) => {
                let (actual, bounds) = match section {
                    "" => (own.clone(), exact),
                    _ => (format!("{own}({})", each(section)), each("2*(top - low + 1)")),
                };
                pass(text, format!("{element}{attributes} :: {name}({assumed})"), plain, &actual);
                allocate(text, &own, &bounds);
            }
            Storage::AllocatableDummy => {
                pass(text, allocatable(&element, name), plain, &own);
                allocate(text, &own, &exact);
            }
            Storage::ModuleAllocatable => {
                text.shared += &(allocatable(&element, name) + "\n");
                allocate(text, name, &exact);
            }
            Storage::LocalAllocatable => {
                text.locals += &(allocatable(&element, name) + "\n");
                text.entry += &format!("allocate ({name}({exact}))\n{}", fill(name));
                text.exit += &show(name);
            }
            Storage::Automatic => {
                text.locals += &format!("{element} :: {name}({exact})\n");
                text.entry += &fill(name);
                text.exit += &show(name);
            }
            Storage::Common => {
                text.shared += &format!(
                    "{element} :: {name}({constant})\ncommon /of_{element_kind}/ {name}\n",
                    element_kind = element.kind
                );
                text.setup += &fill(name);
                text.report += &show(name);
            }
            Storage::Records => {
                let record = format!("type(of_{name})");
                text.shared += &format!("type of_{name}\n{element} :: first, middle, last\nend type\n");
                pass(text, format!("{record} :: {name}({exact})"), allocatable(&record, &own), &own);
                allocate(text, &own, &exact);
            }
            Storage::Component => {
                let record = format!("type(of_{name})");
                text.shared += &format!("type of_{name}\n{}\nend type\n", allocatable(&element, "values"));
                pass(text, format!("{record} :: {name}"), format!("{record} :: {own}"), &own);
                allocate(text, &format!("{own}%values"), &exact);
            }
            Storage::Equivalenced => {
                let first = 1 + nth * [1, 75, room][self.rank % 3];
                text.shared +=
                    &format!("{element} :: {name}({constant})\nequivalence ({name}, heap({first}))\n");
            }
            Storage::Pointer | Storage::Target => {
                let pointer = |name: &str| format!("{element}, pointer :: {name}({deferred})");
                let target = format!("{element}, target :: {name}({assumed})");
                pass(
                    text,
                    if storage == Storage::Pointer { pointer(name) } else { target },
                    pointer(&own),
                    &own,
                );
                text.setup += &format!("{own}({exact}) => pool(1 + {nth}*merge({room}, gap, gap < 0):)\n");
            }
        }
    }
}
