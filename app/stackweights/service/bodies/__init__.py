"""Request bodies: held as they came, and decoded in whichever process needs them."""
