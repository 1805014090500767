;;; mcp-server-tools-org.el --- The org group  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Declarations only.  The work is autoloaded, so that Org is not loaded
;; until a client first calls one of these tools.

;;; Code:

(eval-when-compile (require 'cl-lib))
(require 'mcp-server-base)
(require 'mcp-server-deftool)

(autoload 'mcp-server-tools-org-agenda "mcp-server-tools-org-search")
(autoload 'mcp-server-tools-org-archive "mcp-server-tools-org-move")
(autoload 'mcp-server-tools-org-capture "mcp-server-tools-org-capture")
(autoload 'mcp-server-tools-org-clock "mcp-server-tools-org-move")
(autoload 'mcp-server-tools-org-get-node "mcp-server-tools-org-search")
(autoload 'mcp-server-tools-org-list-tags "mcp-server-tools-org-search")
(autoload 'mcp-server-tools-org-list-templates "mcp-server-tools-org-capture")
(autoload 'mcp-server-tools-org-refile "mcp-server-tools-org-move")
(autoload 'mcp-server-tools-org-search "mcp-server-tools-org-search")
(autoload 'mcp-server-tools-org-update-node "mcp-server-tools-org-edit")
(autoload 'mcp-server-tools-org-roam-capture "mcp-server-tools-org-roam")
(autoload 'mcp-server-tools-org-roam-get-node "mcp-server-tools-org-roam")
(autoload 'mcp-server-tools-org-roam-search "mcp-server-tools-org-roam")

;;;; The tools of the org group

;;;;; Reading

(mcp-server-deftool org-agenda (view date match files limit offset)
  "List the entries of the user's Org agenda, without touching their agenda buffer."
  :title "Read the Org agenda" :group org :effect read
  :arguments ((view string "day (default), week, todo, tags, search, or a custom command's key.")
              (date string "Such as today, +2d or 2025-01-20.")
              (match string "States for todo (NEXT|WAIT), words for search, else an Org match.")
              (files (array string) "In place of the agenda files.")
              (limit integer "Default 100." :minimum 1 :default 100)
              (offset integer "Entries to skip." :minimum 0 :default 0))
  (mcp-server-tools-org--call #'mcp-server-tools-org-agenda :view view :date date :match match
                              :files files :limit limit :offset offset))

(mcp-server-deftool org-search (match scope files directory include-body limit offset)
  "Find Org headings by tags, state, properties or title."
  :title "Search Org headings" :group org :effect read
  :arguments ((match string
                     "Org match: +work-boss, TODO=\"NEXT\", DEADLINE<\"<+3d>\", ITEM={regexp}. Default: all.")
              (scope (enum "agenda" "file" "directory"))
              (files (array string))
              (directory string)
              (include-body boolean)
              (limit integer "Default 50." :minimum 1 :default 50)
              (offset integer "Results to skip." :minimum 0 :default 0))
  (mcp-server-tools-org--call #'mcp-server-tools-org-search :match match :scope scope :files files
                              :directory directory :include-body include-body
                              :limit limit :offset offset))

(mcp-server-deftool org-get-node (id file outline-path line include-body include-children)
  "Read an Org node.  Every Org tool names one by id, or by file and outline_path.
A file alone is its top level.  The body is the node's own text, without log or children."
  :title "Read an Org node" :group org :effect read
  :arguments ((id string)
              (file string)
              (outline-path (array string) "Titles from the top; one alone matches at any depth.")
              (line integer "Chooses among twins." :minimum 1)
              (include-body boolean "Default true." :default t)
              (include-children boolean))
  (mcp-server-json
   (mcp-server-tools-org-get-node (mcp-server-tools-org--name id file outline-path line)
                                  include-body include-children)))

(mcp-server-deftool org-list-templates (type)
  "List the user's capture templates, with their targets and prompts."
  :title "List capture templates" :group org :effect read
  :arguments ((type (enum "capture" "roam-capture")))
  (mcp-server-json (mcp-server-tools-org-list-templates type)))

(mcp-server-deftool org-list-tags (scope files directory include-configured limit)
  "List Org tags, most used first.  Prefer these to new ones."
  :title "List Org tags" :group org :effect read
  :arguments ((scope (enum "agenda" "file" "directory" "roam"))
              (files (array string))
              (directory string)
              (include-configured boolean "Add unused ones; default true." :default t)
              (limit integer "Default 200." :minimum 1 :default 200))
  (mcp-server-tools-org--call #'mcp-server-tools-org-list-tags :scope scope :files files
                              :directory directory :include-configured include-configured
                              :limit limit))

;;;;; Writing

(mcp-server-deftool org-capture (template-key content answers immediate-finish file title
                                              outline-path body todo-state priority tags
                                              properties scheduled deadline save)
  "Add an Org entry: by template_key and content, or by file and title.
The other fields are set on the new heading, as org-update-node sets them."
  :title "Capture an Org entry" :group org :effect write
  :arguments ((template-key string "From org-list-templates.")
              (content string "Goes at %i, else at %?.")
              (answers (array string) "To the template's prompts, in order.")
              (immediate-finish boolean "False leaves the capture to the user." :default t)
              (file string)
              (title string)
              (outline-path (array string) "The parent.")
              (body string)
              (todo-state string)
              (priority string)
              (tags (array string))
              (properties (map string))
              (scheduled string)
              (deadline string)
              (save boolean :tristate t))
  (mcp-server-tools-org--call
   #'mcp-server-tools-org-capture
   :template-key template-key :content content :answers answers :finish immediate-finish
   :file file :outline-path outline-path :save save
   :fields (mcp-server-tools-org--given
            :title title :body body :todo-state todo-state :priority priority :add-tags tags
            :properties properties :scheduled scheduled :deadline deadline)))

(mcp-server-deftool org-update-node (id file outline-path line title todo-state priority tags
                                        add-tags remove-tags properties remove-properties
                                        scheduled deadline body note clear save)
  "Change an Org heading, all or nothing.  Empty values change nothing; use clear.
Logging, repeaters and blockers apply, so check the returned node.  Text never becomes headings."
  :title "Change an Org node" :group org :effect write
  :arguments ((id string)
              (file string)
              (outline-path (array string))
              (line integer :minimum 1)
              (title string)
              (todo-state string)
              (priority string)
              (tags (array string))
              (add-tags (array string))
              (remove-tags (array string))
              (properties (map string))
              (remove-properties (array string))
              (scheduled string "Such as +2d, 2025-01-20 09:00 or <2025-01-20 +1w>.")
              (deadline string)
              (body string "Replaces the body.")
              (note string "For the log.")
              (clear (array (enum "todo_state" "priority" "tags" "properties" "scheduled"
                                  "deadline" "body")))
              (save boolean "Default: yes, unless it had unsaved changes." :tristate t))
  (mcp-server-json
   (mcp-server-tools-org-update-node
    (mcp-server-tools-org--name id file outline-path line)
    (mcp-server-tools-org--given
     :title title :todo-state todo-state :priority priority
     :tags tags :add-tags add-tags :remove-tags remove-tags
     :properties properties :remove-properties remove-properties
     :scheduled scheduled :deadline deadline :body body :note note)
    (mcp-server-tools-org--value clear) save)))

(mcp-server-deftool org-refile (source target save)
  "Move an Org subtree under another node, or to the top level of a file."
  :title "Refile an Org subtree" :group org :effect write
  :arguments ((source (object (id string) (file string) (outline-path (array string))
                              (line integer :minimum 1))
                      :required)
              (target (object (id string) (file string) (outline-path (array string))
                              (line integer :minimum 1))
                      :required)
              (save boolean :tristate t))
  (mcp-server-json
   (mcp-server-tools-org-refile
    (let-alist source (mcp-server-tools-org--name .id .file .outline-path .line))
    (let-alist target (mcp-server-tools-org--name .id .file .outline-path .line))
    save)))

(mcp-server-deftool org-archive (id file outline-path line target save)
  "Move an Org subtree to the user's archive."
  :title "Archive an Org subtree" :group org :effect destroy
  :arguments ((id string)
              (file string)
              (outline-path (array string))
              (line integer :minimum 1)
              (target string "Another place, as file::headline.")
              (save boolean :tristate t))
  (mcp-server-json
   (mcp-server-tools-org-archive (mcp-server-tools-org--name id file outline-path line)
                                 (mcp-server-tools-org--value target) save)))

(mcp-server-deftool org-clock (action id file outline-path line save)
  "Start Org's clock on a heading, or stop or cancel the running one."
  :title "Clock an Org task" :group org :effect write
  :arguments ((action (enum "in" "out" "cancel") :required)
              (id string)
              (file string)
              (outline-path (array string))
              (line integer :minimum 1)
              (save boolean :tristate t))
  (mcp-server-json
   (mcp-server-tools-org-clock action (mcp-server-tools-org--name id file outline-path line) save)))

;;;;; Arguments

(defun mcp-server-tools-org--call (function &rest arguments)
  "Return as JSON what FUNCTION makes of the plist ARGUMENTS, less what is empty."
  (mcp-server-json (apply function (apply #'mcp-server-tools-org--given arguments))))

(defun mcp-server-tools-org--name (id file outline-path line)
  "Return the plist that names a node by ID, FILE, OUTLINE-PATH and LINE."
  (mcp-server-tools-org--given :id id :file file :outline-path outline-path :line line))

(defun mcp-server-tools-org--given (&rest arguments)
  "Return the plist ARGUMENTS with nil for each empty value."
  (cl-loop for (key value) on arguments by #'cddr
           ;; These have their own lists, in which an empty item keeps its place.
           nconc (list key (if (or (memq key '(:answers :fields))
                                   (and (eq key :outline-path) (mcp-server-tools-org--value value)))
                               value
                             (mcp-server-tools-org--value value)))))

(defun mcp-server-tools-org--value (value)
  "Return VALUE without its null or blank items, or nil if it is null or blank."
  (cond ((eq value :null) nil)
        ((stringp value) (and (string-match-p "[^ \t\r\n]" value) value))
        ((listp value)
         (seq-filter (lambda (item) (mcp-server-tools-org--value (if (consp item) (cdr item) item)))
                     value))
        (t value)))

;;;; The org-roam tools of the org group

;; Declarations only, listed when org-roam is installed.

(mcp-server-deftool org-roam-search (query tags refs limit)
  "Find org-roam notes by words of a title or alias, by all of tags, or by one of refs."
  :title "Search org-roam" :group org :effect read :available (locate-library "org-roam")
  :arguments ((query string)
              (tags (array string))
              (refs (array string))
              (limit integer "Default 25." :minimum 1 :default 25))
  (mcp-server-tools-org--call #'mcp-server-tools-org-roam-search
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
   (mcp-server-tools-org-roam-get-node :id id :include-body include-body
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
  (mcp-server-tools-org--call
   #'mcp-server-tools-org-roam-capture :title title :template-key template-key
   :content (string-join (delete "" (delq nil (list content body))) "\n\n")
   :answers answers :tags tags :aliases aliases :refs refs :save save))

(provide 'mcp-server-tools-org)
;;; mcp-server-tools-org.el ends here
