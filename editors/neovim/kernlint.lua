-- kernlint for Neovim 0.11 or later. Copy this file to ~/.config/nvim/plugin/kernlint.lua.

vim.filetype.add({
  extension = {
    cce = 'cpp',
    -- PGP and AsciiDoc use .asc too.
    asc = function(_, buffer)
      local first = buffer and vim.api.nvim_buf_get_lines(buffer, 0, 1, false)[1] or ''
      if first:match('^%-%-%-%-%-BEGIN') then
        return 'text'
      end
      return first:match('^=+ ') and 'asciidoc' or 'cpp'
    end,
  },
})

vim.lsp.config('kernlint', {
  cmd = { 'kernlint', 'server' },
  filetypes = { 'cpp', 'c', 'python', 'asm' },
  root_markers = { 'kernlint.toml', '.kernlint.toml', '.git' },
})
vim.lsp.enable('kernlint')
