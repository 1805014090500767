;;; mcp-server-org-options.el --- Options of the Org tools  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Apart from the tools, so that they can be set without loading Org.

;;; Code:

(require 'mcp-server-base)

(defgroup mcp-server-emacs-tools-org nil
  "The tools that read and change Org files."
  :group 'mcp-server)

(defcustom mcp-server-emacs-tools-org-auto-save t
  "Non-nil means that an Org tool saves the files that it changes.
One that had unsaved changes is left unsaved.  A client's `save' argument
overrides both."
  :type 'boolean)

(defcustom mcp-server-emacs-tools-org-auto-id t
  "Non-nil means that an Org tool gives an id to the heading that it changes.
The tools that only read never add one."
  :type 'boolean)

(defcustom mcp-server-emacs-tools-org-allowed-roots nil
  "Directories to which the Org tools are confined.
When nil, they use the same files as the other tools."
  :type '(repeat directory))

(defcustom mcp-server-emacs-tools-org-max-body-bytes 100000
  "The most bytes of one body that an Org tool returns."
  :type 'integer)

(defconst mcp-server-org-max-entries 500
  "The most headings, notes or links in one list of an Org tool's result.")

(provide 'mcp-server-org-options)
;;; mcp-server-org-options.el ends here
