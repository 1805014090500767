;;; mcp-server-tools-org-roam.el --- The org-roam tools of the org group  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Declarations only, listed when org-roam is installed.

;;; Code:

(require 'mcp-server-deftool)
(require 'mcp-server-tools-org)

(autoload 'mcp-server-org-roam-capture "mcp-server-org-roam")
(autoload 'mcp-server-org-roam-get-node "mcp-server-org-roam")
(autoload 'mcp-server-org-roam-search "mcp-server-org-roam")

(mcp-server-deftool org-roam-search (query tags refs limit)
  "Find org-roam notes by words of a title or alias, by all of tags, or by one of refs."
  :title "Search org-roam" :group org :effect read :available (locate-library "org-roam")
  :arguments ((query string)
              (tags (array string))
              (refs (array string))
              (limit integer "Default 25." :minimum 1 :default 25))
  (mcp-server-tools-org-call #'mcp-server-org-roam-search
                             :query query :tags tags :refs refs :limit limit))

(mcp-server-deftool org-roam-get-node (id include-body include-backlinks include-forward-links
                                          backlink-limit)
  "Read an org-roam note, subheadings included, and its backlinks."
  :title "Read an org-roam note" :group org :effect read :available (locate-library "org-roam")
  :arguments ((id string :required)
              (include-body boolean "Default true." :default t)
              (include-backlinks boolean "Default true." :default t)
              (include-forward-links boolean)
              (backlink-limit integer "Default 50." :minimum 0 :default 50))
  (mcp-server-json
   (mcp-server-org-roam-get-node :id id :include-body include-body
                                 :include-backlinks include-backlinks
                                 :include-forward-links include-forward-links
                                 :backlink-limit backlink-limit)))

(mcp-server-deftool org-roam-capture (title template-key content body answers tags aliases refs save)
  "Make an org-roam note with one of the user's templates, by default the first."
  :title "Make an org-roam note" :group org :effect write :available (locate-library "org-roam")
  :arguments ((title string :required)
              (template-key string)
              (content string "Goes at %i, else at %?.")
              (body string "Follows content.")
              (answers (array string) "To the template's prompts.")
              (tags (array string))
              (aliases (array string))
              (refs (array string))
              (save boolean :tristate t))
  (mcp-server-tools-org-call
   #'mcp-server-org-roam-capture :title title :template-key template-key
   :content (string-join (delete "" (delq nil (list content body))) "\n\n")
   :answers answers :tags tags :aliases aliases :refs refs :save save))

(provide 'mcp-server-tools-org-roam)
;;; mcp-server-tools-org-roam.el ends here
