-- Opens a kernel, applies the quick fix for its finding, and prints what Neovim saw as JSON.
local setup, kernel, rule = unpack(arg)
vim.cmd('filetype on')
dofile(setup)
vim.cmd.edit(kernel)

local function findings()
  return vim.tbl_filter(function(found) return found.code == rule end, vim.diagnostic.get(0))
end

assert(vim.wait(120000, function() return #findings() > 0 end, 20), 'the finding never came')
local before = findings()
vim.api.nvim_win_set_cursor(0, { before[1].lnum + 1, before[1].col })
local text = vim.api.nvim_get_current_line():sub(before[1].col + 1, before[1].end_col)

local messages = {}
vim.lsp.handlers['window/showMessage'] = function(_, params) table.insert(messages, params.message) end
vim.lsp.buf.code_action({ apply = true, filter = function(action) return action.isPreferred end })
assert(vim.wait(600000, function() return #messages > 0 end, 20), 'the fix never came')
assert(vim.wait(60000, function() return #findings() == 0 end, 20), table.concat(messages, '\n'))
vim.cmd('silent write')
io.stdout:write(vim.json.encode({ filetype = vim.bo.filetype, count = #before, text = text, messages = messages }))
