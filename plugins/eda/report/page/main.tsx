import { render } from 'preact';
import { App } from './app.js';
import { loadIndex } from './load.js';
import css from './style.css';

document.head.append(Object.assign(document.createElement('style'), { textContent: css }));
const fallback = document.getElementById('fallback')!;
fallback.textContent = '';
loadIndex().then(
  (data) => {
    document.title = `${data.study.study} · nx-eda`;
    fallback.remove();
    render(<App data={data} />, document.body.appendChild(document.createElement('div')));
  },
  (error: unknown) => (fallback.textContent = `This report is damaged, or the browser is too old: ${String(error)}`),
);
