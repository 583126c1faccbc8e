"""Agent Skills: folders of instructions, which a model reads when it needs them."""
