"""How well `auto` predicts, beside the combiners that users would otherwise pick."""
