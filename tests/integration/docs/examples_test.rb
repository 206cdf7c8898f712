require_relative '../support/docs_test_case'

# The sessions outside docs/guides, which have tests/targets/leaky.rb as their process, and every page's links.
class ExamplesTest < DocsTestCase
  on_page 'README.md' do
    start_leaky
    follow 'leaks'
  end

  on_page 'docs/top.md' do
    start_leaky
    command = next_command('top')
    open_terminal(MEMPROF, *command.line.split.drop(1), columns: 80, lines: 30)
    await_screen(*command.shown.map { pattern_of(_1) })
    press 'q'
    assert_ends
  end

  def test_links_lead_somewhere
    pages = ["#{ROOT}/README.md", *Dir.glob("#{ROOT}/docs/**/*.md")]
    links = pages.flat_map { |page| prose_of(page).scan(/\]\(([^):]+)\)/).map { [page, *_1] } }
    refute_empty links
    assert_empty(links.reject { leads_somewhere?(*_1) })
  end

  private

  def start_leaky
    command = ['bash', '-c', 'exec -a ruby "$@"', '-', *Rubies::DEBIAN.command, 'leaky.rb']
    self.pid = start(command, chdir: TARGETS, ready: false).tap(&:read_line).pid
  end

  def prose_of(page) = File.read(page).gsub(/^```.*?^```/m, '')

  def leads_somewhere?(page, link)
    file, anchor = link.split('#')
    path = file.empty? ? page : File.expand_path(file, File.dirname(page))
    File.exist?(path) && (!anchor || anchors_of(path).include?(anchor))
  end

  def anchors_of(page) = prose_of(page).scan(/^#+ (.*)/).map { _1[0].downcase.delete('^a-z0-9 _-').tr(' ', '-') }
end
