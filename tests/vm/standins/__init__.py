"""What the VM has in place of AWS's own services. tests/boot/standins has the rest."""
