"""ViFiT: people's boxes in missing camera frames, from the phones that they carry."""
