"""The attribute dictionary, class maps, prompts and prompt views."""
