//! Reads the rules for reserved registers, and the spill forms, from a target's description.

use std::sync::Mutex;

use cranelift_entity::EntityRef;

use super::{Rules, Variant};
use crate::classes::Classes;
use crate::description::{self, Description};
use crate::features::Features;
use crate::load::{Fault, Loaded};
use crate::opcodes::Opcodes;
use crate::registers::Registers;
use crate::{SpillForm, Template};

impl Rules {
    pub fn load(
        file: &Description,
        registers: &Registers,
        classes: &Classes,
        opcodes: &Opcodes,
    ) -> Loaded<Rules> {
        let lists = |table: &indexmap::IndexMap<String, String>| -> Loaded<_> {
            table.iter().map(|(name, list)| Ok((name.clone(), registers.list(list)?))).collect()
        };
        let only = [description::Variant::default()];
        let variants = if file.variants.is_empty() { &only[..] } else { &file.variants };
        let variants = variants.iter().map(|it| load_variant(it, registers, classes, opcodes));
        Ok(Rules {
            features: Features::load(file),
            variants: variants.collect::<Loaded<_>>()?,
            callee_saved: lists(&file.callee_saved)?,
            stack_align: file.frame.stack_align.unwrap_or(16),
            frame_pointer: registers.list(&file.frame.frame_pointer)?,
            base_pointer: registers.list(&file.frame.base_pointer)?,
            large_call_frame: file.frame.large_call_frame,
            large_locals: file.frame.large_locals,
            reserving_keys: file.frame.reserving_keys.clone(),
            reserving_features: lists(&file.frame.reserving_features)?,
            reserving_attributes: lists(&file.frame.reserving_attributes)?,
            base_if_moving: file.frame.base_if_moving.clone(),
            base_if_realigned: file.frame.base_if_realigned.clone(),
            foreign_features: file.frame.foreign_features.clone(),
            machines: Mutex::default(),
        })
    }
}

fn load_variant(
    variant: &description::Variant,
    registers: &Registers,
    classes: &Classes,
    opcodes: &Opcodes,
) -> Loaded<Variant> {
    let mut forms = Vec::new();
    let mut form_of_class = vec![None; classes.len()];
    for spill in &variant.spills {
        let template = |text| Template::parse(text, &["reg", "slot"], 0, registers, opcodes);
        let align = spill.align.unwrap_or(1);
        if spill.bytes == 0 || !align.is_power_of_two() {
            return Err(Fault::new(&spill.store, "needs a size, and a power of two to align to"));
        }
        for name in spill.classes.split_ascii_whitespace() {
            form_of_class[classes.named(name)?.index()] = Some(forms.len());
        }
        forms.push(SpillForm {
            store: template(&spill.store)?,
            load: template(&spill.load)?,
            bytes: spill.bytes,
            align,
            stack_id: spill.stack_id.clone(),
            needs_class: spill.needs_class.as_ref().map(|name| classes.named(name)).transpose()?,
        });
    }
    Ok(Variant {
        name: variant.name.clone(),
        feature: variant.feature.clone(),
        reserved: registers.list(&variant.reserved)?,
        forms,
        form_of_class,
    })
}
