//! The roofs of the simulated machines, and of the others that the textbook compares with them.

use machine::roofline::Roofs;

use crate::vmips;

/// The machines whose roofs are published.
#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Named {
    /// The textbook's vector machine, with its default settings
    Vmips,
    /// NVIDIA's Tesla C2050
    Fermi,
    /// Intel's Core i7 920
    #[value(name = "i7-920")]
    CoreI7,
    /// NEC's SX-9
    #[value(name = "sx-9")]
    Sx9,
}

impl Named {
    pub fn roofs(self) -> Roofs {
        match self {
            Self::Vmips => {
                let machine = vmips::Settings::default();
                let elements = machine.lanes as f64 * machine.clock_mhz / 1000.0;
                // In each cycle a lane adds and multiplies, and moves a double through each pipe.
                Roofs::stated("VMIPS", [2.0 * elements; 2], 8.0 * machine.memory_pipes as f64 * elements)
            }
            Self::Fermi => Roofs::stated("Fermi (Tesla C2050)", [515.0, 1030.0], 144.0),
            Self::CoreI7 => Roofs::stated("Intel Core i7 920", [42.66, 85.33], 16.4),
            Self::Sx9 => Roofs::stated("NEC SX-9", [102.4; 2], 162.0),
        }
    }
}
